import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

import napari_holotomo as ht
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

ROOT = Path(__file__).parents[1]


def canonical(name):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", name)[0]).lower()


def test_the_dependencies_are_the_imported_packages_without_a_qt_binding():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = set(map(canonical, project["dependencies"]))
    optional = set(map(canonical, project["optional-dependencies"]["maskrcnn"]))
    imported = set()
    for path in (ROOT / "napari_holotomo").rglob("*.py"):
        names = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module.split(".")[0])
        # That one module loads only once the extra has been seen.
        imported |= names - optional if path.match("detector/network.py") else names
    homes = packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"napari_holotomo"}
    assert not {m for m in foreign if not declared & set(map(canonical, homes.get(m, [m])))}
    assert not declared - {canonical(home) for m in foreign for home in homes.get(m, [m])}
    assert not any(re.search("pyqt[56]|pyside", d.lower()) for d in project["dependencies"])


def test_the_public_names_load_without_qt_napari_or_torch():
    code = "from napari_holotomo import *; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert all(callable(getattr(ht, name)) for name in ht.__all__)
    assert not {"napari", "qtpy", "torch"} & set(loaded)


def test_a_release_links_to_its_repository_and_matches_its_tag(tmp_path):
    for name in ("pyproject.toml", "README.md"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    url, tag = "https://example.org/lab/plugin", f"v{ht.__version__}"
    link = [sys.executable, ROOT / "scripts/link_release.py", url]
    assert subprocess.run([*link, "v99"], cwd=tmp_path, capture_output=True).returncode == 1
    subprocess.run([*link, tag], cwd=tmp_path, check=True)
    settings, readme = ((tmp_path / n).read_text("utf-8") for n in ("pyproject.toml", "README.md"))
    assert tomllib.loads(settings)["project"]["urls"]["Bug Tracker"] == f"{url}/issues"
    assert f"]({url}/raw/{tag}/docs/images/" in readme and "](docs/" not in readme
    assert f"\nversion: {ht.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_no_module_imports_itself_through_others():
    """Imports inside functions count too. The import contract checks whole folders."""
    graph = grimp.build_graph("napari_holotomo", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100  # a cycle raises


def test_opening_a_measurement_loads_no_library_that_it_does_not_need(tmp_path):
    """dclab gets stand-ins for them, which still have to work."""
    path = write_simulated_rtdc(tmp_path / "a.rtdc", 50, images=False)
    code = f"""if True:
        import builtins, sys
        from napari_holotomo.cli.main import run
        usual, seen = builtins.__import__, set()
        sys.addaudithook(lambda event, _: event == "import" and seen.add(builtins.__import__))
        assert run(["info", {str(path)!r}]) == 0
        assert not {{"scipy", "pandas", "av", "tifffile", "skimage"}} & set(sys.modules)
        assert seen == {{usual}}  # other threads import as they always do
        import dclab
        assert dclab.new_dataset({str(path)!r}).get_kde_scatter().max() > 0
    """
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
