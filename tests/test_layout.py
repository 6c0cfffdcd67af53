import tomllib
from graphlib import TopologicalSorter

import grimp

from tests.support.paths import CHECKOUT


def test_no_modules_import_each_other():
    """import-linter's layers leave out each folder's `__init__.py`."""
    graph = grimp.build_graph("boostbench", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # Its pages are imported only when a user asks for pandas or a notebook's display.
    imports["boostbench.reports.results"] = {"boostbench.errors"}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_every_folder_is_packaged():
    setup = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(CHECKOUT / folder).parts])
        for package, folder in setup["package-dir"].items()
        for file in (CHECKOUT / folder).rglob("*.py")
    }
    assert found == set(setup["packages"])
