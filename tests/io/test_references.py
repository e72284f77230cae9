import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import rank
from napari_holotomo.io.references import Library, read_reference, save_reference
from napari_holotomo.simulate.species import OPTICS, species_hologram
from tests.inline.copies import main_specimen


@pytest.fixture(scope="module")
def specimens():
    first = replace(main_specimen(species_hologram("alga", 0), OPTICS), file="a.tif", frame=3)
    return [first, *(replace(first, field=first.field + n * 1e-4) for n in range(1, 8))]


def names(library):
    return {reference.name: len(reference.specimens) for reference in library.references()}


@pytest.mark.parametrize("name", ["E. coli", "藻 Ørn/..\\CON: *?", "=1+1", "🦠" * 200])
def test_a_reference_is_on_disk_at_once_under_any_name(specimens, name):
    assert Library().add(name, specimens[:2]) == 2
    stored = Library()[name].specimens[0]
    assert names(Library()) == {name: 2}
    assert (stored.file, stored.frame, stored.optics) == ("a.tif", 3, OPTICS)
    assert stored.organism == specimens[0].organism
    assert np.array_equal(stored.field, specimens[0].field)


def test_a_stored_hologram_can_be_focused_anew(specimens):
    Library().add("alga", specimens[:1])
    (stored,) = Library()["alga"].specimens
    anew = main_specimen(stored.hologram.astype(np.float32), stored.optics)
    assert rank([anew], Library().references()).matches[0].distance < 0.2


def test_one_name_however_it_is_typed_and_no_specimen_twice(specimens):
    library = Library()
    library.add("Grünalge", specimens[:2])
    assert library.add(" gru\u0308nalge ", specimens[1:3]) == 1
    assert names(library) == {"Grünalge": 3}
    for name in (" ", "None of these"):
        with pytest.raises(HolotomoError, match="name"):
            library.add(name, specimens)


def test_windows_that_add_at_once_lose_nothing(specimens):
    window = Library()
    assert names(window) == {}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda specimen: Library().add("alga", [specimen]), specimens))
    assert names(window) == {"alga": 8}


def test_renaming_and_removing_can_be_undone(specimens):
    library = Library()
    library.add("a", specimens[:3])
    library.add("b", specimens[3:4])
    with pytest.raises(HolotomoError, match="already"):
        library.rename("a", "B")
    library.rename("a", "A")
    one, whole = library.remove("A", specimens[1:2]), library.remove("b")
    assert names(library) == {"A": 2}
    for reference in map(read_reference, (one, whole)):
        library.add(reference.name, reference.specimens)
    assert names(library) == {"A": 3, "b": 1}
    with pytest.raises(HolotomoError, match="Choose one of: A, b"):
        library.remove("c")


def test_a_colleagues_file_joins_the_reference_of_its_name(specimens):
    library = Library()
    library.add("alga", specimens[:2])
    save_reference(library.folder / "theirs.holoref", Reference("alga", tuple(specimens[1:4])))
    assert names(library) == {"alga": 4}
    library.rename("alga", "green")
    assert names(Library()) == {"green": 4}


def test_a_failed_write_leaves_the_reference_as_it_was(specimens, monkeypatch):
    def disk_full(stream, **_):
        stream.write(b"PK")
        raise OSError(28, "No space left on device")

    library = Library()
    library.add("alga", specimens[:1])
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(HolotomoError, match="No space"):
        library.add("alga", specimens)
    assert names(Library()) == {"alga": 1}


def test_damaged_and_newer_files_are_named_and_left_alone(specimens):
    library = Library()
    library.add("alga", specimens[:1])
    (good,) = library.folder.glob("*.holoref")
    cut, newer = library.folder / "cut.holoref", library.folder / "newer.holoref"
    cut.write_bytes(good.read_bytes()[:900])
    with np.load(good) as arrays:
        record = json.loads(str(arrays["record"])) | {"format_version": 99}
    np.savez(library.folder / "newer.npz", record=json.dumps(record))
    shutil.move(library.folder / "newer.npz", newer)
    library.remove("alga")
    assert names(library) == {} and cut.exists() and newer.exists()
    assert "cut.holoref" in library.problems[0] and "Update the plugin" in library.problems[1]
