import shutil

import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from tests.events.experiment.conftest import write_sample


def design(study):
    return [(sample.condition, sample.replicate) for sample in study.samples[:2]]


@pytest.mark.parametrize(
    "text",
    [
        "file,condition,replicate\ndata/donor1_control/M001_data.rtdc,wt,1\ndonor1_drug,wt,2",
        "My study\n\nReplicate;Condition;File\n1,0;wt;donor1_control\\M001_data\n2;WT ;DONOR1_DRUG",
        "sample\tcondition\treplicate\ndonor1_control\twt\t'1\nD:\\x\\donor1_drug\\M001_data.rtdc\twt\t2",
    ],
)
def test_a_table_gives_the_design(study, tmp_path, text):
    (tmp_path / "design.csv").write_text(text, encoding="utf-8-sig")
    assert study.read_design(tmp_path / "design.csv") == study.samples[:2]
    assert design(study) == [("wt", "1"), ("wt", "2")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("M001_data.rtdc,b,2", "6 samples fit"),
        ("donor9/M001_data.rtdc,b,2", "no such file"),
        ("C:/donor9/M001_data.rtdc,b,2", "no such file"),
        ("donor1_control,b,2", "earlier line"),
        ("donor1_drug,,2", "empty cell"),
        ("donor1_drug,b,#REF!", "Put the replicate"),
    ],
)
def test_an_ambiguous_table_changes_nothing(study, tmp_path, line, message):
    before = design(study)
    (tmp_path / "design.csv").write_text(f"file,condition,replicate\ndonor1_control,a,1\n{line}")
    with pytest.raises(ht.HolotomoError, match=f"Line 3 .*{message}"):
        study.read_design(tmp_path / "design.csv")
    assert design(study) == before


def test_missing_files_are_found_by_their_contents(study, tmp_path):
    before = study.table(["deform"])
    (tmp_path / "new").mkdir()
    for number, sample in enumerate(reversed(study.samples)):
        shutil.move(sample.path, tmp_path / f"new/{number}.rtdc")
    (tmp_path / "new/0.rtdc").rename(tmp_path / "last.rtdc")
    assert all("missing" in note for note in study.table(["deform"])["note"])
    assert study.find_missing(tmp_path / "new") == study.samples[:5]
    assert study.find_missing(tmp_path / "last.rtdc") == study.samples[5:]
    assert study.table(["deform"]).equals(before)


def test_the_command_makes_an_experiment_from_a_table(data, tmp_path, capsys):
    table, file = tmp_path / "work/design.csv", tmp_path / "new.holotomo"
    table.write_text("file,condition,replicate\ndata/donor9/M001_data.rtdc,wt,1")
    assert run(["experiment", str(file), "--design", str(table)]) == 2
    assert not file.exists()
    rows = [f"data/{name}/M001_data.rtdc,{name[7:].upper()},{name[5]}" for name in data]
    table.write_text("\n".join(["file,condition,replicate", *rows]))
    assert run(["experiment", str(file), "--design", str(table), "--temperature", "25"]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["donor3_drug", "DRUG", "3", "300"]
    with ht.open_experiment(file) as study:
        assert design(study) == [("CONTROL", "1"), ("DRUG", "1")]
        assert study.corrections == {"temperature_c": 25}


def test_an_unrelated_file_leaves_the_names_and_the_design_alone(study, tmp_path):
    before = [(sample.name, sample.condition, sample.replicate) for sample in study.samples]
    write_sample(tmp_path / "beads.rtdc", seed=9)
    study.add(tmp_path / "beads.rtdc")
    assert [(s.name, s.condition, s.replicate) for s in study.samples[:6]] == before
