import tracemalloc

import numpy as np
import pytest

from napari_holotomo import HolotomoError
from napari_holotomo.io.tables.reader import read_table


def test_columns_that_are_not_wanted_take_no_memory(tmp_path):
    others = ",".join(["0." + "1234567890" * 8] * 25)
    with (path := tmp_path / "wide.csv").open("w") as stream:
        print("score", *(f"other{i}" for i in range(25)), "truth", sep=",", file=stream)
        for row in range(50_000):
            print(row, others, row % 2, sep=",", file=stream)
    tracemalloc.start()
    table = read_table(path, ["score", "truth"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(table.numbers("score"), np.arange(50_000))
    assert table.lines[-1] == 50_001
    assert peak < 0.75 * path.stat().st_size


def test_lines_are_counted_past_cells_with_line_breaks(tmp_path):
    (path := tmp_path / "a.csv").write_text('note,score\n"two\nlines",1\n\n# a note\nx,lost\n')
    with pytest.raises(HolotomoError, match='Line 6 has "lost"'):
        read_table(path, ["score"]).numbers("score")


def test_a_row_that_is_too_long_is_named_though_its_last_cells_are_not_wanted(tmp_path):
    (path := tmp_path / "a.csv").write_text("score,other\n0.5,1\n0,5,1\n")
    with pytest.raises(HolotomoError, match="Line 3 has 3 cells"):
        read_table(path, ["score"])


def test_a_row_with_a_line_break_in_a_cell_cannot_hide_a_cell_too_many(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n1,2\n3,"two\nlines",4\n')
    with pytest.raises(HolotomoError, match="Line 3 has 3 cells"):
        read_table(tmp_path / "a.csv", ["a"])


def test_a_short_line_and_a_long_one_do_not_pass_for_two_whole_ones(tmp_path):
    """Together they have the right number of cells, which the quick way of splitting counts."""
    path = tmp_path / "table.csv"
    path.write_text("a,b,c\n1, 2,3\n4,5\n6,7,8,\n9,10,11\n")
    table = read_table(path, ["a", "b", "c"])
    assert table["a"] == ["1", "4", "6", "9"] and table["c"] == ["3", "", "8", "11"]
    assert table["b"] == ["2", "5", "7", "10"] and table.lines.tolist() == [2, 3, 4, 5]
