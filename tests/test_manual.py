"""The manual's examples run as written, and it names what the product has."""

import csv
import json
import re
import shlex
import shutil
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer

import napari_holotomo as ht
from napari_holotomo.cli.main import app, run
from napari_holotomo.io.provenance import FORMAT_VERSIONS

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MANUAL = "\n".join(PAGES.values())
TRUTH = json.loads((ROOT / "sample_data/truth.json").read_text())
# These need a window, torchvision or a cluster.
CANNOT_RUN = re.compile(r" view\b| train detector | --scheduler ")
SHORT_TRAINING = {
    ("classify.training", "train_classifier"): {"steps": 40},
    ("workflows.training.can", "train_can"): {"minutes": 0.01},
}


def commands(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield (*words, name), command


COMMANDS = dict(commands(typer.main.get_command(app)))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def run_line(line):
    match shlex.split(line, comments=True):
        case ["holotomo", *words] if CANNOT_RUN.search(line):
            name = next(name for name in COMMANDS if tuple(words[: len(name)]) == name)
            COMMANDS[name].make_context(name[-1], words[len(name) :])  # parses, and runs nothing
        case ["holotomo", *words]:
            assert run(words) == 0, line
        case ["python", "-m", module, *_]:
            assert find_spec(module), line
        case ["pip", "install", target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
            extras = project["project"]["optional-dependencies"]
            assert target in [".", *(f".[{extra}]" for extra in extras)]
        case [script, *_]:
            assert (ROOT / script).is_file(), line


def capped(train, cap):
    return lambda *arguments, **settings: train(*arguments, **settings | cap)


@pytest.fixture
def source_folder(tmp_path, monkeypatch):
    own_labels = shutil.ignore_patterns("*.sqlite")
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data", ignore=own_labels)
    monkeypatch.chdir(tmp_path)
    for (module_name, name), cap in SHORT_TRAINING.items():
        module = import_module(f"napari_holotomo.{module_name}")
        monkeypatch.setattr(module, name, capped(getattr(module, name), cap))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_a_pages_examples_run_in_order(page, source_folder):
    names = {}
    for language, code in blocks(page):
        assert language in ("sh", "python")
        if language == "python":
            exec(compile(code, page, "exec"), names)
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_line(line)

    if page in ("commands.md", "python.md"):  # both make the sample's tomogram
        (row,) = csv.DictReader(Path("results/cells.csv").read_text().splitlines())
        (truth,) = TRUTH["rolling_cell.tif"]["cells"]
        assert float(row["dry_mass_pg"]) == pytest.approx(truth["dry_mass_pg"], rel=0.02)
    if page == "python.md":
        assert names["volume"].focus_um == pytest.approx(TRUTH["unknown.png"]["z_um"], rel=0.05)
        assert names["result"].answer == "Green alga"


def test_every_command_is_in_the_manual():
    for name in COMMANDS:
        assert f"holotomo {' '.join(name)}" in PAGES["commands.md"]


def test_every_format_is_in_the_manual_with_its_version():
    for name, version in FORMAT_VERSIONS.items():
        assert f"`{name}`" in PAGES["formats.md"] and f"version {version}" in PAGES["formats.md"]


def test_the_options_and_functions_that_it_names_exist():
    options = {name for command in COMMANDS.values() for one in command.params for name in one.opts}
    named = re.findall(r"--[a-z0-9][\w-]*", PAGES["commands.md"])
    assert set(named) - options == {"--help"}
    assert set(re.findall(r"\bht\.(\w+)", MANUAL)) <= set(ht.__all__)
    for module in re.findall(r"python -m ([\w.]+)", MANUAL):
        assert find_spec(module), module
