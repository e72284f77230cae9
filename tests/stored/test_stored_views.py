"""The plots that the Gates dock remembers come back, in each version."""

import json
from pathlib import Path

import pytest

import napari_holotomo as ht
from napari_holotomo.gui.gates.plot_state import FORMAT_VERSION, read_view


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_plots_keep_their_kinds_and_axes(version):
    path = Path(__file__).parent / f"views/version_{version}.json"
    first, *others = read_view(json.loads(path.read_text()))
    assert first.kind == "density"
    assert first.axes == (ht.Axis("area_um", "log", (10, 100)), ht.Axis("deform"))
    assert others == [ht.Plot("violin", "deform", colour="condition")] * (version > 1)
