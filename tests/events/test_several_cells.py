import numpy as np

import napari_holotomo as ht
from napari_holotomo.flow.cell import OK, SEVERAL, TWO_BODIES
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.results.folder import Trail
from napari_holotomo.io.results.writer import FinishedCell, writing_results
from napari_holotomo.tomography.errors import BARELY_ROLLS


def test_what_may_be_several_cells_keeps_its_row_but_is_not_counted(tmp_path):
    rows = [
        {"cell": n, "status": status, "dry_mass_pg": 50.0 + n, "area_um2": 80.0 + n}
        for n, status in enumerate([OK, TWO_BODIES, SEVERAL, BARELY_ROLLS])
    ]
    details = {"optics": ht.Optics(532, 0.16, 1.335), "settings": {"recording": "video"}}
    with writing_results(tmp_path / "cells", {"video": "video"}) as writer:
        writer.begin(provenance("cells", None, flow=True, analysis={"tomograms": True}, **details))
        for n, row in enumerate(rows):
            writer.add(FinishedCell(row, Trail(np.array([[10.0 * n, 50, 50]]), 10 * n, 20.0), {}))
        writer.finish(list(rows[0]), rows)
    with ht.open_events(tmp_path / "cells") as events:
        np.testing.assert_array_equal(events["dry_mass_pg"], [50, np.nan, np.nan, 53])
        np.testing.assert_array_equal(events["area_um2"], [80, np.nan, np.nan, 83])
        assert events["cell"].tolist() == [0, 1, 2, 3] and events.rows == rows
        assert "several cells (2)" in events.notes[-1]
