import numpy as np
import pytest

from tests.flow.video import Cell, Video
from tests.io.test_formats import video
from tests.workflows.runs import holotomo, rows


def test_an_avi_flow_video_gives_its_table_of_cells(tmp_path):
    cells = [Cell(110, -40, 14), Cell(290, -120, 14, contrast=0.03)]
    video("rawvideo")(tmp_path / "flow.avi", np.asarray(Video(cells, frames=46)))
    assert holotomo(tmp_path / "flow.avi", "-o", tmp_path / "out") == 0
    table = rows(tmp_path / "out")
    assert [row["status"] for row in table] == ["ok", "ok"]
    for row, cell in zip(table, cells, strict=True):
        assert float(row["dry_mass_pg"]) == pytest.approx(cell.dry_mass_pg, rel=0.05)
        assert float(row["volume_fl"]) == pytest.approx(cell.volume_fl, rel=0.1)
