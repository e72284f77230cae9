import shutil

import dclab
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import napari_holotomo as ht
from napari_holotomo.classify.doublets import add_doublet_scores, doublet_model
from napari_holotomo.classify.patches import prepare
from napari_holotomo.classify.training import train_classifier
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.learning import run
from napari_holotomo.simulate.rtdc_scenes import scenes
from napari_holotomo.simulate.rtdc_settings import LEVELS, PLAIN, WAISTED
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from scripts.pretrain import doublets as pretrain_doublets
from tests.benchmarks.doublets import compare, flat_cells

# Model-labelled from the images: the clear doublets, and the clear single cells.
REAL = {
    "blood_2021.rtdc": ([3, 4, 5, 6, 7, 14, 17], [2, 8, 9, 11, 12, 13, 15, 16]),
    "blood_dense.rtdc": (
        [1, 2, 8, 15, 19, 33, 39],
        [7, 12, 14, 17, 20, 21, 22, 24, 27, 28, 31, 36],
    ),
}


def scores_of(path):
    with ht.open_events(path) as events:
        return events[add_doublet_scores(events)]


def thickness_um(places_um, pixel_um, radius_um=4.0):
    """Of spheres along the middle of a frame of 27 by 85 µm."""
    y, x = np.ogrid[0:27:pixel_um, 0:85:pixel_um]
    return sum(
        2 * np.sqrt((radius_um**2 - (y - 13) ** 2 - (x - at) ** 2).clip(0)) for at in places_um
    )


def test_the_bundled_model_is_from_todays_simulator():
    model = doublet_model()
    assert model.record["stages"] == json_ready(pretrain_doublets.STAGES)
    assert model.preprocessing == pretrain_doublets.PATCH
    assert "simulated" in model.record["description"]


def test_pretraining_is_seeded():
    import torch

    threads, digests = torch.get_num_threads(), set()
    for _ in range(2):
        stages = [pretrain_doublets.Stage(1, 1e-3, ((s, 24, 0),), 0.5) for s in (PLAIN, WAISTED)]
        digests.add(pretrain_doublets.pretrain(stages).digest)
    torch.set_num_threads(threads)
    assert len(digests) == 1


def test_half_the_errors_of_the_best_gate():
    errors = compare(doublet_model(), list(scenes(LEVELS["hard: whole blood"], 240, 7)))
    assert errors["model"] <= errors["gate"] / 2


def test_a_pair_is_told_by_its_outline_alone():
    errors = compare(doublet_model(), list(flat_cells(200, 0.68, rim=False)))
    assert errors["model"] <= 0.02 < errors["gate"] / 2


@pytest.mark.parametrize("pixel_um", [0.15, 0.34, 0.68])
def test_a_neighbour_counts_within_15_um(pixel_um):
    model, patches = doublet_model(), []
    for apart_um in (7, 11, 14, 18, 30):
        image = 100 * np.exp(-0.05 * thickness_um([40, 40 + apart_um], pixel_um))
        patches.append(
            prepare(image, (13 / pixel_um, 40 / pixel_um), pixel_um, model.preprocessing)
        )
    assert (run.score(model, np.array(patches)) > 0.5).tolist() == [True, True, True, False, False]


def test_phase_maps_are_scored_too(tmp_path):
    apart_um = [7, 12, 20, 35]
    with dclab.RTDCWriter(tmp_path / "phase.rtdc") as writer:
        writer.store_metadata({"qpi": {"pixel size proc": 0.3}, "imaging": {"pixel size": 0.3}})
        maps = [0.45 * thickness_um([40, 40 + apart], 0.3) for apart in apart_um]
        writer.store_feature("qpi_pha", np.array(maps, np.float32))
        writer.store_feature("pos_x", np.full(4, 40.0))
        writer.store_feature("pos_y", np.full(4, 13.0))
    assert (scores_of(tmp_path / "phase.rtdc") > 0.5).tolist() == [True, True, False, False]


def test_it_scores_another_renderer_and_trains_further(tmp_path):
    with ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 300)) as events:
        truth = events["userdef2"] > 0
        assert roc_auc_score(truth, events[add_doublet_scores(events)]) > 0.99
        assert len(events) == 300 and not events.tasks and not len(events.gates)
        for value in (True, False):
            events.labels("pair").set(np.flatnonzero(truth == value), value)
        model = train_classifier(events, "pair", start_from="doublets", steps=5)
    assert model.preprocessing == doublet_model().preprocessing
    assert model.record["validation"]["auc"] > 0.95


@pytest.mark.parametrize("name", REAL)
def test_real_doublets_rank_above_single_cells(real_data, tmp_path, name):
    scores = scores_of(shutil.copy(real_data / "rtdc" / name, tmp_path))
    doublets, singles = REAL[name]
    assert scores[doublets].min() > scores[singles].max()


@pytest.mark.parametrize("name", ["beads_fluorescence.rtdc", "beads_sorter.rtdc"])
def test_real_single_beads_are_not_flagged(real_data, tmp_path, name):
    assert scores_of(shutil.copy(real_data / "rtdc" / name, tmp_path)).max() < 0.5


def test_the_real_doublet_among_phase_maps(real_data, tmp_path):
    scores = scores_of(shutil.copy(real_data / "rtdc/red_cells_holograms.rtdc", tmp_path))
    assert np.flatnonzero(scores > 0.5).tolist() == [3]
