"""The doublet model beside the best gate: `python -m tests.benchmarks.doublets [MODEL]`.

Each image is segmented as an instrument would. The gate gets that contour's area and area ratio,
and the model its centroid. The gate's limits and the segmentation are tuned on the level itself.
"""

import sys
import time

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.measure import find_contours
from sklearn.metrics import roc_auc_score

from napari_holotomo.classify.doublets import doublet_model
from napari_holotomo.classify.patches import prepare
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import load_classifier
from napari_holotomo.simulate import rtdc
from napari_holotomo.simulate.rtdc_scenes import Scene, scenes
from napari_holotomo.simulate.rtdc_settings import LEVELS

EVENTS, SEED = 1440, 2024
SEGMENTATIONS = ((0.04, False), (0.09, False), (0.06, True))  # contrast; bright counts too


def contour(scene, contrast, bright_too):
    """Hull area (µm²), area ratio and centroid of the largest object at the event, or None."""
    px = scene.pixel_size_um
    change = (scene.background - scene.image) / np.median(scene.background)
    change = ndimage.gaussian_filter(change, max(0.35 / px, 0.8))
    mask = (np.abs(change) if bright_too else change) > contrast
    mask = ndimage.binary_closing(mask, iterations=max(1, round(0.6 / px)))
    labels, _ = ndimage.label(ndimage.binary_fill_holes(mask))
    around = tuple(slice(max(0, int(c - 3 / px)), int(c + 3 / px) + 1) for c in scene.centre_px)
    found = np.bincount(labels[around].ravel(), minlength=2)[1:]
    if found.max() * px**2 < 2:
        return None
    mask = labels == found.argmax() + 1
    y, x = (points := max(find_contours(np.pad(mask, 1), 0.5), key=len)).T
    area, hull = abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2, ConvexHull(points).volume
    return hull * px**2, hull / area, *np.argwhere(mask).mean(0)


def best_gate_errors(area, ratio, truth):
    """Of all rectangles that keep single cells: an area between two limits, a ratio below one."""
    ranks = [np.argsort(np.argsort(values)) * 200 // len(truth) for values in (area, ratio)]
    gain = np.zeros((201, 200))
    np.add.at(gain, (ranks[0] + 1, ranks[1]), np.where(truth, -1, 1))
    kept = gain.cumsum(0).cumsum(1)
    return int((~truth).sum() - (kept - np.minimum.accumulate(kept)).max())


def other_renderer(count):
    """The sample measurement's simulator, which shares no code with the training's."""
    rng = np.random.default_rng(SEED)
    cells = rtdc.draw_cells(count, rng, doublets=0.4)
    images = np.array([rtdc.picture(cells, event, rng)[0] for event in range(count)])
    empty = np.broadcast_to(np.median(images[:, :, :5], axis=(0, 2))[:, None], rtdc.SHAPE)
    for event, image in enumerate(images):
        centre = np.array([cells.y_um[event], cells.x_um[event]]) / rtdc.PIXEL_SIZE_UM
        apart = 0 if cells.spacing[event] else np.inf
        yield Scene(image, empty, rtdc.PIXEL_SIZE_UM, tuple(centre), apart, apart)


def flat_cells(count, pixel_um, rim, seed=SEED):
    """Dark discs, or rimmed ellipses between walls, whose overlap is no darker than either."""
    rng = np.random.default_rng(seed)
    y, x = np.ogrid[0:27:pixel_um, 0:85:pixel_um]
    empty = np.where(rim & (abs(y - 13.5) > 10.5), 80.0, 130.0).repeat(x.size, 1)
    for _ in range(count):
        radii, long = rng.uniform(3, 6, 2), rng.uniform(1, 1.25 if rim else 1, 2)
        way = np.exp(1j * rng.uniform(-0.6, 0.6)) * rng.choice([-1, 1])
        contact_um = (radii / np.hypot(way.real / long, way.imag * long)).sum()
        choices = np.inf, contact_um * rng.uniform(0.6, 1), rng.uniform(min(contact_um, 15), 15)
        apart_um = rng.choice(choices, p=[0.5, 0.35, 0.15])
        first = complex(rng.uniform(25, 60), rng.normal(13.5, 0.5))
        places = [first] if np.isinf(apart_um) else [first, first + apart_um * way]
        shade = 0
        for at, radius, stretch in zip(places, radii, long, strict=False):
            out = np.hypot((x - at.real) / stretch, (y - at.imag) * stretch) - radius
            own = 0.15 * (out < 0) + 0.3 * np.exp(-2 * out**2) if rim else 0.3 * (out < 0)
            shade = np.maximum(shade, own)
        image = np.uint8(empty * (1 - shade) + rng.normal(0, 3, empty.shape))
        centre = first.imag / pixel_um, first.real / pixel_um
        yield Scene(image, empty, pixel_um, centre, apart_um, apart_um - contact_um)


def compare(model, events):
    """Errors of the model at 0.5 and of the gate, on all events and without close pairs."""
    trials = []
    for segmentation in SEGMENTATIONS:
        found = [(s, c) for s in events if (c := contour(s, *segmentation)) is not None]
        shapes, truth = np.array([c for _, c in found]), np.array([s.doublet for s, _ in found])
        errors = best_gate_errors(*shapes.T[:2], truth)
        # An event with no contour is a coin's toss, or a blind segmentation would win.
        trials.append((errors + (len(events) - len(found)) / 2, errors, found, shapes, truth))
    _, errors, found, shapes, truth = min(trials, key=lambda trial: trial[0])
    patches = [prepare(s.image, c[2:], s.pixel_size_um, model.preprocessing) for s, c in found]
    scores = run.score(model, np.array(patches))
    wrong = (scores > 0.5) != truth
    fair = np.array([s.touching or not s.doublet for s, _ in found])
    return {
        "events": len(truth),
        "model": wrong.mean(),
        "gate": errors / len(truth),
        "auc": roc_auc_score(truth, scores),
        "model, touching": wrong[fair].mean(),
        "gate, touching": best_gate_errors(*shapes[fair].T[:2], truth[fair]) / fair.sum(),
    }


def main():
    model = load_classifier(sys.argv[1]) if sys.argv[1:] else doublet_model()
    levels = {name: scenes(settings, EVENTS, SEED) for name, settings in LEVELS.items()}
    print("| level | events | model | best gate | AUC | without close pairs: model | gate |")
    levels["another renderer"] = other_renderer(EVENTS // 2)
    levels["flat discs"] = flat_cells(EVENTS // 2, 0.34, rim=False)
    levels["rimmed ellipses"] = flat_cells(EVENTS // 2, 0.68, rim=True)
    for name, events in levels.items():
        form = "| {} | {:,} | {:.1%} | {:.1%} | {:.3f} | {:.1%} | {:.1%} |"
        print(form.format(name, *compare(model, list(events)).values()), flush=True)
    patches = np.random.default_rng(0).normal(0, 0.1, (10_000, 36, 36)).astype(np.float32)
    start = time.process_time()
    run.score(model, patches)
    print(f"{len(patches) / (time.process_time() - start):,.0f} patches a second of processor time")


if __name__ == "__main__":
    main()
