"""Use an installed plugin through napari alone: every dock, every sample, the bundled models."""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def main() -> None:
    import napari
    import npe2
    from qtpy import API_NAME
    from qtpy.QtCore import QEventLoop, QTimer

    viewer = napari.Viewer()
    offers = npe2.PluginManager.instance().get_manifest("napari-holotomo").contributions
    loaded = [name for name in sys.modules if name.startswith("napari_holotomo.")]
    assert not loaded, f"napari's start loaded {loaded}"
    faults: list[BaseException] = []

    def report(kind: type[BaseException], fault: BaseException, trace: Any) -> None:
        faults.append(fault)  # Qt would carry on after a fault in a slot
        sys.__excepthook__(kind, fault, trace)

    sys.excepthook = report
    for widget in offers.widgets:
        viewer.window.add_plugin_dock_widget("napari-holotomo", widget.display_name)

    from napari_holotomo.gui.can.compare_state import CompareState
    from napari_holotomo.gui.shell.session import session_of
    from napari_holotomo.gui.shell.startup import starter_of

    workspace = session_of(viewer).workspace

    def run_window() -> None:
        loop = QEventLoop()  # PySide6's QTest.qWait would keep the other threads from running
        QTimer.singleShot(100, loop.quit)
        loop.exec()

    def wait() -> None:
        deadline = time.monotonic() + 300
        run_window()
        while starter_of(viewer).busy or workspace.jobs.busy:
            assert time.monotonic() < deadline
            run_window()
        assert not faults, faults

    for sample in offers.sample_data:
        viewer.open_sample("napari-holotomo", sample.key)
        wait()
        assert any(layer.visible for layer in viewer.layers), sample.key
        if sample.key == "cell_field":
            workspace.show_comparison()
            wait()
            compare = workspace.state_of(CompareState)
            assert compare.phase is not None, compare.comparing.error
        if sample.key == "measurement":
            scores: list[str] = []
            workspace.classify.find_doublets(scores.append)
            wait()
            assert scores, workspace.classify.doublet_scoring.error
        if sample.key == "experiment":
            assert len(workspace.events.samples) == 6, workspace.events.opening.error
    assert "torch" not in sys.modules
    viewer.close()
    print(f"{len(offers.widgets)} docks and {len(offers.sample_data)} samples work on {API_NAME}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in ("HOLOTOMO_DATA_DIR", "HOLOTOMO_CONFIG_DIR", "XDG_CACHE_HOME"):
            os.environ[name] = str(Path(folder, name))
        os.environ["NAPARI_CONFIG"] = ""
        main()
