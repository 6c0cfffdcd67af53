from boostbench.engines.libraries.params import SCHEMAS  # noqa: F401
