import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_holotomo as ht
from napari_holotomo.classify import samples as scoring
from napari_holotomo.core.progress import Cancelled
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.workflows.conftest import video  # noqa: F401 a fixture

SAMPLES = Path(__file__).parents[3] / "sample_data"


def stop_halfway(done, total):
    if 2 * done > total:
        raise Cancelled


def test_a_stopped_export_goes_on_and_never_keeps_outdated_files(study, data, tmp_path):
    gate, out = study.gates.put(ht.Gate.above("area_um", 80)), tmp_path / "out"
    with pytest.raises(Cancelled):
        study.export(out, gate.id, progress=stop_halfway)
    outcome = study.export(out, gate.id)
    assert (outcome.kept, outcome.done) == (list(data)[:3], list(data)[3:])
    study.samples[0].nudge(ht.Gate.above("area_um", 100, id=gate.id))
    with pytest.raises(ht.HolotomoError, match="exists"):
        study.export(out, gate.id)
    assert study.export(out, gate.id, overwrite=True).done == ["donor1_control"]
    for (name, columns), limit in zip(data.items(), [100, 80], strict=False):
        events = pd.read_csv(out / f"{name}.csv")["event"]
        assert np.array_equal(events, np.flatnonzero(columns["area_um"] > limit))


def test_an_export_is_outdated_by_new_labels_and_scores(study, tmp_path):
    study.edit({sample: {"ticked": False} for sample in study.samples[1:]})
    sample, out = study.samples[0], tmp_path / "out"
    labels = sample.events.add_task("good")
    labels.set([0, 1], True)
    sample.events.added.put({"score": np.zeros(300)})
    gate = study.gates.put(ht.Gate.above("label:good", 0.5))
    study.export(out, gate.id)
    assert study.export(out, gate.id).kept == [sample.name]
    labels.set([7], True)
    study.export(out, gate.id, overwrite=True)
    assert pd.read_csv(out / f"{sample.name}.csv")["event"].tolist() == [0, 1, 7]
    sample.events.added.put({"score": np.ones(300)})
    study.export(out, gate.id, overwrite=True)
    assert pd.read_csv(out / f"{sample.name}.csv")["score"].tolist() == [1, 1, 1]


def test_a_feature_named_twice_shifts_no_column(study, data, tmp_path):
    study.export_table(tmp_path / "all.csv", ["deform", "deform", "area_um"])
    table = pd.read_csv(tmp_path / "all.csv")
    assert list(table)[3:] == ["event", "deform", "area_um"]
    assert table["area_um"][:300].to_numpy() == pytest.approx(data["donor1_control"]["area_um"])


def test_names_stay_text_in_tables_and_in_file_names(study, data, tmp_path):
    names = ["=1+1", "../<b>nan, µ</b>", "CON", "a/b", "A_b", '"x"']
    study.edit({sample: {"name": name} for sample, name in zip(study.samples, names, strict=True)})
    assert len(study.export(tmp_path / "out", format="fcs").done) == 6
    assert len({path.name.lower() for path in (tmp_path / "out").glob("*.fcs")}) == 6
    assert study.export_table(tmp_path / "all.csv", ["deform", "emodulus"]).count == 1800
    table = pd.read_csv(tmp_path / "all.csv", dtype={"deform": str})
    assert list(table["sample"].unique()) == ["'=1+1", *names[1:]]
    assert list(map(float, table["deform"])) == [v for c in data.values() for v in c["deform"]]
    assert table["emodulus"][300:].isna().all()


def test_a_cluster_exports_with_the_experiments_gates_and_corrections(study, tmp_path):
    distributed = pytest.importorskip("distributed")
    study.set_corrections(temperature_c=30)
    study.edit({sample: {"ticked": False} for sample in study.samples[3:]})
    gate = study.gates.put(ht.Gate.above("emodulus", 1))
    study.samples[2].path.unlink()
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path,
    ) as cluster:
        outcome = study.export(tmp_path / "out", gate.id, scheduler=cluster.scheduler_address)
    assert (len(outcome.done), list(outcome.failed)) == (2, ["donor2_control"])
    exported = pd.read_csv(tmp_path / "out/donor1_drug.csv")["emodulus"].to_numpy()
    assert len(exported)
    assert exported == pytest.approx(study["donor1_drug"].values("emodulus", gate.id))


def test_all_samples_get_the_scores_that_a_shared_gate_uses(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "predict", lambda events, *_, **__: events["deform"])
    paths = [write_simulated_rtdc(tmp_path / f"{n}.rtdc", 8, False, seed=n) for n in range(2)]
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        [first] = study.add(paths[0])
        assert scoring.score_samples(study, "doublets").done == [first.name]
        [feature] = study.models
        gate = study.gates.put(ht.Gate.above(feature, 0.02))
        [second] = study.add(paths[1])
        assert "not been scored" in second.lacks(gate=gate.id)
        outcome = scoring.score_samples(study, feature)
        assert (outcome.kept, outcome.done) == ([first.name], [second.name])
        assert second.count(gate.id) == (second.values("deform") > 0.02).sum()


def test_a_flow_video_counts_once_it_is_analysed(video, tmp_path):  # noqa: F811
    (tmp_path / "data").mkdir()
    shutil.copy(video, tmp_path / "data")
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        study.optics = ht.Optics(532, 0.16, 1.335)
        [sample] = study.add(tmp_path / "data")
        assert "not been analysed" in study.table()["note"][0]
        assert study.analyse(tomograms=False).done == [sample.name]
        masses = pd.read_csv(tmp_path / "data/flow_results/cells.csv")["dry_mass_pg"]
        assert study.table("dry_mass_pg")["dry_mass_pg_mean"][0] == pytest.approx(
            masses.mean(), 1e-3
        )
        assert study.add(tmp_path / "data") == study.add(tmp_path / "data/flow.npy") == [sample]
        assert study.analyse().kept == [sample.name]
        with pytest.raises(ht.HolotomoError, match="alpha"):
            study.analyse(alpha_ml_per_g=0.18)


def test_fields_and_picture_folders_are_samples_too(data, tmp_path):
    from imageio.v3 import imwrite

    root = tmp_path / "work/data"
    for folder, count in (("pictures", 5), ("figures", 1), ("field", 0), ("donor1_drug", 5)):
        (root / folder).mkdir(exist_ok=True)
        for n in range(count):
            imwrite(root / folder / f"{n}.png", np.full((32, 32), 9 * n, np.uint8))
    shutil.copy(SAMPLES / "five_cells.png", root / "field")
    with ht.open_experiment() as study:
        study.optics = ht.Optics(532, 0.085, 1.335)
        study.add([root, root / "field"])
        counts = {sample.name: count for sample, count in study.counts().items()}
        assert list(counts.values()) == [300] * 6 + [5, 5]
        assert [sample.kind for sample in study.samples[6:]] == ["pictures", "crops"]
