import pytest

from napari_holotomo.events.experiment.names import sample_names, suggest_design


def parts(paths):
    return [("lab", "2024-03-01_exp7", *path.split("/")) for path in paths.split(", ")]


@pytest.mark.parametrize(
    ("paths", "design"),
    [
        ("Donor01/ctrl/M001_data, donor2/Ctrl/M002_data", "ctrl|donor 1, ctrl|donor 2"),
        ("ctrl/mouseA/M001_data, LPS/mouse_b/M001_data", "ctrl|mouse A, LPS|mouse B"),
        ("donor1_day0, donor1_day7, donor2_day7", "day0|donor 1, day7|donor 1, day7|donor 2"),
        ("HL60_wt_1, HL60_wt_2, HL60_ko_1, HL60_ko_2", "wt|1, wt|2, ko|1, ko|2"),
        ("cytoD_0.5uM_rep1, cytoD_10uM_rep2", "0.5uM|rep 1, 10uM|rep 2"),
        ("drug_10, drug_20, ctrl_0", "drug 10|, drug 20|, ctrl 0|"),
        ("treated, not_treated", "treated|, not treated|"),
        ("20240301_a/M001_data, 20240302_b/M001_data", "a|20240301, b|20240302"),
        ("wt/M001_data, wt/M002_data, p53/M001_data", "wt|, wt|, p53|"),
        ("d1_wt_channel, d1_wt_reservoir, d2_ko_channel", "wt|d 1, wt|d 1, ko|d 2"),
        ("M001_data, M002_data", "|, |"),
    ],
)
def test_conditions_and_replicates_are_suggested(paths, design):
    assert ", ".join(map("|".join, suggest_design(parts(paths)))) == design


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        ("a/M001_data", "a/M001_data"),
        ("a/blood", "blood"),
        ("a/raw/M001_data, b/raw/M001_data", "a, b"),
        ("a/M001_data, a/M002_data, b/M001_data", "a/M001_data, a/M002_data, b/M001_data"),
        ("a/wt, b/ko", "wt, ko"),
        ("a/wt, a/wt", "a/wt, a/wt (2)"),
    ],
)
def test_names_are_short_and_differ(paths, names):
    assert ", ".join(sample_names(parts(paths))) == names
