from pathlib import Path

from napari_holotomo.cli.main import run
from tests.events.files import write_rtdc


def test_two_people_label_on_two_computers(tmp_path, monkeypatch, capsys):
    def holotomo(line):
        assert run(line.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    for person, last in (("B", "white"), ("A", "red")):
        monkeypatch.setenv("HOLOTOMO_DATA_DIR", str(tmp_path / f"data of {person}"))
        Path(person).mkdir()
        write_rtdc(f"{person}/a.rtdc")
        Path("in.csv").write_text(f"event,label\n0,red\n1,white\n2,white\n3,{last}\n")
        holotomo(f"labels import {person}/a.rtdc --task type --from in.csv --by {person}")
    assert '"type": 1.' in holotomo("labels merge A/a.rtdc --from B/a.rtdc.holotomo.sqlite")
    printed = holotomo("labels agreement A/a.rtdc --task type")
    assert "Kappa is 0.50" in printed and "1  A: red, B: white" in printed
    assert "3 pictures" in holotomo("labels export A/a.rtdc --task type -o out --pictures")
    assert "1 red and 3 white" in holotomo("labels export A/a.rtdc --task type -o b.csv --by B")
    assert "1 red, 2 white, 0 unsure, 1 (disputed)" in holotomo("info A/a.rtdc")
