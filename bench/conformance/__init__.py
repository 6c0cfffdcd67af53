"""The tests that every engine has to pass. Subclass `Conformance` in a test file to run them."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.checks", f"{__name__}.runner")

from boostbench.conformance.checks import Conformance  # noqa: E402

__all__ = ["Conformance"]
