"""The code for a graphics card against NumPy's result, on CPU tensors."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import torch
from skimage.transform import iradon

import napari_holotomo as ht
from napari_holotomo.core import arrays
from napari_holotomo.core.progress import no_progress
from napari_holotomo.holography import saturation, unwrap
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.holography.reference import Patchwork
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.solve import roll
from tests.holography.recorder import OPTICS, defocused, record, sphere_phase
from tests.learning.card import Card

SHAPE = (161, 190)
FIELD, EMPTY = np.exp(1j * sphere_phase(SHAPE, (75, 100), 32)), np.ones(SHAPE)
CELL = record(FIELD, defocus_um=6, curve=3)
ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)


@pytest.fixture
def card(monkeypatch):
    with Card().plug_in(monkeypatch) as card:
        yield card


def empties(count):
    return [record(EMPTY * np.exp(1j * k), curve=3, seed=k + 1) for k in range(count)]


def patchwork():
    left = np.indices((8, 10))[1] < 6
    others = np.zeros((8, 10), bool)
    others[0, :2] = True
    clear = np.pad(np.zeros((6, 8), bool), 1, constant_values=True) & ~others
    return [CELL] * 2, [Patchwork(empties(2), np.array([left, left[:, ::-1]]), others, clear)] * 2


def with_residues():
    hologram = CELL.copy()
    hologram[20:45, 20:45] = np.random.default_rng(0).integers(0, 255, (25, 25))
    return [CELL, hologram], None


def two_depths():
    big, small = sphere_phase((200, 420), (100, 100)), sphere_phase((200, 420), (100, 320), 28)
    return record(defocused(np.exp(1j * big), 6) * defocused(np.exp(1j * small), -4)), None


def field_stop(with_reference):
    y, x = np.indices(SHAPE)
    stop = 1 / (1 + np.exp(np.hypot(y - 80, x - 95) - 88))
    return record(FIELD * stop), record(stop, seed=1) if with_reference else None


CASES = {
    "no reference": lambda: (CELL, None),
    "a reference": lambda: (CELL, empties(1)),
    "references to average": lambda: (CELL, empties(3)),
    "a reference for each frame": lambda: ([CELL] * 3, empties(3)),
    "patchwork": patchwork,
    "saturated": lambda: ([CELL, np.minimum(CELL, 130)], None),
    "residues": with_residues,
    "some noisy": lambda: ([record(FIELD, noise=n, seed=n) for n in (20, 1, 12, 2, 15)], None),
    "cells at two depths": two_depths,
    "a stray frame": lambda: ([CELL] * 3 + [record(FIELD, defocus_um=-12)] + [CELL] * 8, None),
    "no cell": lambda: (empties(7), None),
    "field stop": lambda: field_stop(False),
    "field stop and reference": lambda: field_stop(True),
    "other sideband": lambda: (record(FIELD, (0.21, -0.27), 6), None),
    "sideband on the axis": lambda: (record(FIELD, (-0.3, 0), 6), None),
    "large": lambda: (record(np.exp(1j * sphere_phase((300, 1300))), defocus_um=6), None),
    "uint16": lambda: (CELL.astype("u2") * 257, None),
    "float64": lambda: (CELL / 255, None),
}


@pytest.mark.parametrize("case", CASES)
def test_a_card_gives_numpys_phase(case, card, monkeypatch):
    holograms, reference = CASES[case]()
    expected = ht.reconstruct_phase(holograms, OPTICS, reference)
    assert not card.calls
    rare = {"saturated": (saturation, "_lost_light"), "residues": (unwrap, "cheapest_turns")}
    reached = []
    if case in rare:
        plain = getattr(*rare[case])
        monkeypatch.setattr(*rare[case], lambda *given: reached.append(1) or plain(*given))
    maps = ht.reconstruct_phase(holograms, OPTICS, reference, device="cuda")
    assert card.calls["fft_rfft"]
    assert bool(reached) == (case in rare)
    assert np.abs(maps.phase - expected.phase).max() < 1e-3
    assert np.abs(maps.amplitude - expected.amplitude).max() < 1e-3
    assert maps.focus_um == pytest.approx(expected.focus_um, abs=1e-3)
    assert maps.settings == expected.settings | {"device": "cuda"}


def test_torch_runs_without_a_card_too():
    on_torch, plain = (PhaseReconstructor(CELL, OPTICS, device=d) for d in ("torch:cpu", "cpu"))
    assert on_torch.focus_of(0) == pytest.approx(plain.focus_of(0), abs=1e-3)
    blurred = [each.refocused(3).reconstruct().phase for each in (on_torch, plain)]
    assert np.abs(blurred[0] - blurred[1]).max() < 1e-3


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "u4", "i8", "f2", "f8"])
def test_numbers_reach_the_card_unchanged(dtype, card):
    top = 2048 if dtype[0] == "f" else min(np.iinfo(dtype).max, 2**24)
    values = np.array([0, 1, top // 2 + 1, top, -3 * (dtype[0] in "if")], dtype)[::-1]
    values.flags.writeable = False
    device = Device("cuda")
    assert device.get(device.put(values)).tolist() == values.tolist()


def test_more_frames_need_no_more_transforms_or_transfers(card, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    holograms = np.broadcast_to(record(0.7 * FIELD, defocus_um=6, noise=9), (30, *SHAPE))
    reconstructor = PhaseReconstructor(holograms, OPTICS, device="cuda")
    reconstructor.reconstruct([1])  # sends the constants
    costs = []
    for count in (3, 30):
        card.calls, card.sent, card.fetched = type(card.calls)(), [], []
        assert reconstructor.reconstruct(range(count)).settings["denoised_frames"] == count
        products = sum(n for name, n in card.calls.items() if "fft" in name or "matmul" in name)
        costs.append((products, len(card.sent), len(card.fetched)))
        assert sum(card.sent) < 1.1 * holograms[:count].nbytes
    assert costs[0] == costs[1]


def test_constants_leave_the_card_with_their_owner(card):
    gc.collect()
    before = len(arrays._uploaded)
    reconstructor = PhaseReconstructor(CELL, OPTICS, device="cuda")
    assert len(arrays._uploaded) > before
    del reconstructor
    gc.collect()
    assert len(arrays._uploaded) == before


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("width", [33, 47])
def test_back_projection_matches_scikit_image(device, width, card, monkeypatch):
    monkeypatch.setattr(roll, "_CARD_VALUES", 550_000)  # several batches, the last one short
    views = np.random.default_rng(0).normal(size=(32, 3, width)).astype("f4")
    angles = np.linspace(0, np.pi, len(views), endpoint=False)
    volume = roll.back_project(views, angles, no_progress, Device(device))
    peer = iradon(views[:, 1].T, -np.degrees(angles), width, circle=False)
    inside = np.hypot(*np.indices(peer.shape) - width // 2) < width // 2
    assert np.abs(volume[:, 1] - peer)[inside].max() < 1e-4
    assert bool(card.calls) == (device == "cuda")


def rolling_maps():
    phase = [sphere_phase((40, 44), (20, 21.5 + 4 * np.cos(a)), 10, 1) for a in ANGLES]
    return ht.PhaseMaps(np.array(phase, "f4"), OPTICS)


@pytest.mark.parametrize("algorithm", ["multislice", "fbp", "rytov"])
def test_a_card_gives_numpys_tomogram(algorithm, card):
    maps = rolling_maps()
    maps = ht.PhaseMaps(maps.phase, OPTICS, 1 + 0.01 * maps.phase)  # an amplitude brings refraction
    on_card, plain = (
        ht.reconstruct_tomogram(maps, ANGLES, algorithm, device=d) for d in ("cuda", "cpu")
    )
    assert np.abs(on_card.ri - plain.ri).max() < 1e-6
    assert bool(card.calls) == (algorithm != "rytov") == (on_card.settings["device"] == "cuda")
    assert bool(card.calls["cos"]) == (algorithm == "multislice")


WORK = {
    "phase": lambda **options: ht.reconstruct_phase(CELL, OPTICS, **options),
    "tomogram": lambda **options: ht.reconstruct_tomogram(rolling_maps(), ANGLES, "fbp", **options),
}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize(
    ("device", "built", "cards", "message"),
    [
        ("gpu", True, 1, "no device 'gpu'. Choose 'cpu' or 'cuda'"),
        (None, True, 1, "no device None"),
        ("cuda", False, 0, "built without CUDA"),
        ("cuda", True, 0, "no NVIDIA graphics card"),
        ("cuda:1", True, 1, "the last card is 'cuda:0'"),
    ],
)
def test_a_missing_device_is_refused_first(work, device, built, cards, message, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    with pytest.raises(ht.HolotomoError, match=message):
        WORK[work](device=device, progress=lambda *_: pytest.fail("work began"))


@pytest.mark.parametrize("work", WORK)
def test_a_full_card_says_so(work, card):
    card.most_values = 1000
    with pytest.raises(ht.HolotomoError, match="run out of memory"):
        WORK[work](device="cuda")


def test_a_card_that_fills_up_midway_says_so(card):
    reconstructor = PhaseReconstructor([CELL] * 8, OPTICS, device="cuda")
    card.most_values = 1000
    with pytest.raises(ht.HolotomoError, match="run out of memory"):
        reconstructor.reconstruct()


@pytest.mark.parametrize(
    "mistake",
    [lambda t: t.numpy(), np.abs, lambda t: t + torch.ones(3), lambda t: t.double()],
)
def test_the_pretend_card_refuses_mistakes(mistake, card):
    with pytest.raises(AssertionError):
        mistake(Device("cuda").put(np.ones(3)) * 2)


def test_the_cpu_never_loads_torch():
    code = """
import sys, numpy as np, napari_holotomo as ht
y, x = np.indices((96, 96))
cell = 2 * np.exp(-((y - 48) ** 2 + (x - 48) ** 2) / 200)
holograms = [2 + np.cos(1.3 * y + 1.7 * x + cell)] * 12
maps = ht.reconstruct_phase(holograms, ht.Optics(647, 0.139, 1.335))
ht.reconstruct_tomogram(maps, np.arange(12) * np.pi / 12, "fbp")
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
