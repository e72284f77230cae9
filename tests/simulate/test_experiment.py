import h5py
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from napari_holotomo.simulate.blood import CLASSES, draw_blood
from napari_holotomo.workflows.simulated_rtdc import write_simulated_experiment


def test_the_treatment_softens_white_cells_and_adds_neutrophils():
    rng, neutrophil = np.random.default_rng(0), list(CLASSES).index("neutrophil")
    both = [draw_blood("donor2", condition, 20_000, rng) for condition in ("control", "treated")]
    shares = [np.mean(cells.population == neutrophil) for cells in both]
    assert shares == pytest.approx([0.22, 0.45], abs=0.01)
    before, after = (np.median(cells.deform[cells.population == neutrophil]) for cells in both)
    assert after / before == pytest.approx(1.5, rel=0.03)


def looks(path):
    """Each picture's area, darkness and grain."""
    with h5py.File(path) as file:
        pictures = zip(file["events/image"][:] / 1.0, file["events/mask"][:] > 0, strict=True)
    return [(m.sum() ** 0.5, i[m].mean(), np.abs(np.gradient(i)[1][m]).mean()) for i, m in pictures]


def test_the_pictures_show_the_true_classes(tmp_path):
    classes = write_simulated_experiment(tmp_path, count=40)
    features = np.concatenate([looks(path) for path in classes])
    names = np.concatenate(list(classes.values()))
    assert len(classes) == 6 and set(names) == set(CLASSES)
    learnt = LinearDiscriminantAnalysis().fit(features[:160], names[:160])
    assert learnt.score(features[160:], names[160:]) > 0.9
