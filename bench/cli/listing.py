"""`boostbench list`."""

from boostbench.engines.libraries.common_params import COMMON
from boostbench.engines.registry import ENGINES
from boostbench.suite.builtin import SUITES, summary


def listing() -> None:
    """Show the built-in suites, datasets, engines and common parameters."""
    from boostbench.datasets.builtin_names import NAMES

    sections = {
        "Suites": {name: summary(name) for name in SUITES},
        "Datasets": NAMES,
        "Engines": {name: entry.description for name, entry in ENGINES.items()},
        "Common parameters": {
            name: row.meaning + ("" if row.default is None else f" (default {row.default})")
            for name, row in COMMON.items()
        },
    }
    lines = []
    for title, entries in sections.items():
        lines += ["", title, *(f"  {name:<18}{text}" for name, text in entries.items())]
    print("\n".join(lines[1:]))
