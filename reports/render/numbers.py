"""How numbers and lists are written, on every page alike."""

from collections.abc import Callable, Iterable, Sequence
from math import floor, isfinite, log10

from boostbench.reports.render.document import Value

METRICS = {
    "auc": "AUC",
    "pr_auc": "PR-AUC",
    "logloss": "log loss",
    "rmse": "RMSE",
    "mae": "MAE",
    "wape": "WAPE",
    "tweedie_deviance": "Tweedie deviance",
}


def digits(number: float, significant: int = 3) -> str:
    """Round to significant digits, keeping all those before the point."""
    if number and not 1e-4 <= abs(number) < 1e12:
        return f"{number:.{significant - 1}e}"
    return f"{number:,.{_decimals(number, significant)}f}"


def seconds(time: float) -> str:
    return f"{time:,.{min(3, _decimals(time, 3))}f} s"


def spread(time: float, sd: float | None) -> str:
    """A time and its standard deviation, as `2.91 s ± 0.12`."""
    if sd is None:
        return seconds(time)
    return f"{seconds(time)} ± {sd:,.{min(3, _decimals(time, 3))}f}"


def memory(size: float) -> str:
    return f"{digits(size / 1e9)} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def score(metric: float) -> str:
    return f"{metric:.4f}" if 0.1 <= metric < 10 else digits(metric, 4 if metric < 1 else 5)


def metric(name: str) -> str:
    return METRICS.get(name, name)


def gain(name: str, amount: float) -> str:
    """How a metric compares, as `AUC is 0.013 worse`."""
    if not amount:
        return f"{metric(name)} is the same"
    return f"{metric(name)} is {digits(abs(amount), 2)} {'better' if amount > 0 else 'worse'}"


def times(factor: float) -> str:
    return f"{factor:.2f}×" if 0.1 <= factor < 10 else f"{digits(factor, 2 + (factor > 1))}×"


def ratio(factor: float, interval: tuple[float, float] | None) -> str:
    """A ratio and its interval, as `1.14× (1.06–1.22)`."""
    if interval is None:
        return times(factor)
    return f"{times(factor)} ({'–'.join(map(_bound, interval))})"


def _bound(factor: float) -> str:
    # Written as 1.00, a bound would not show on which side of 1 it lies.
    if 1e-6 < abs(factor - 1) < 0.005:
        return f"{factor:.{_decimals(factor - 1, 1)}f}"
    return times(factor).removesuffix("×")


def span(factors: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys([times(min(factors)), times(max(factors))]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Iterable[str], limit: int = 8) -> str:
    """Join distinct items as `a, b and c`."""
    names = list(dict.fromkeys(items))
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def value(number: float | None, written: Callable[[float], str] = "{:,}".format) -> Value:
    """An entry of a table, which is empty where nothing was measured."""
    return Value("") if number is None or not isfinite(number) else Value(written(number), number)


def _decimals(number: float, significant: int) -> int:
    rounded = float(f"{number:.{significant}g}")
    return max(0, significant - 1 - floor(log10(abs(rounded)))) if rounded else 0
