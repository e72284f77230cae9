from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from tests.events.files import write_rtdc
from tests.events.test_files_that_change import posix
from tests.events.test_nothing_lost import label


@posix
def test_the_window_tells_of_unmatched_labels_and_a_replaced_file(window, tmp_path):
    label(path := write_rtdc(tmp_path / "a.rtdc"), [3])
    window.open(write_rtdc(path, seed=1))
    assert "labels that cannot be matched" in window.dock("Events").notes.said
    window.tab("Label")
    dock = window.dock("Label")
    QTest.keyClicks(dock.task_name, "t")
    QTest.keyClick(dock.task_name, Qt.Key.Key_Return)
    window.settle()
    write_rtdc(tmp_path / "b.rtdc", seed=2).replace(path)
    window.press(Qt.Key.Key_T)
    assert "replaced while open" in dock.failure.said
