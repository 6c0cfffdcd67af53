"""Small tables with the cases that engines often get wrong."""

import numpy as np
import pandas as pd

ODD_NAMES = ["a.b", "x[0]", "price, net", '"q"', "größe", "Age", "age", "label", "row"]
NEW_CITY = "Atlantis"


def awkward(rows: int = 6_000) -> pd.DataFrame:
    """Two years of rare events, sorted so that the workers see different rows.

    The events are all in the last few rows of the first year, and the cities come in runs. Whether
    `balance` is 0 or empty is predictive. One city appears only in the second year.
    """
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(rows, len(ODD_NAMES))).round(1), columns=ODD_NAMES)
    table["balance"] = random.choice([0, np.nan, 1], rows)
    table["city"] = random.choice(list("ABCDEF"), rows)
    table["year"] = np.where(random.random(rows) < 0.7, 2023, 2024)
    risk = np.where(table["balance"].isna(), 0.07, 0.002) * np.where(table["city"] < "D", 1.8, 0.4)
    table["fraud"] = np.where(random.random(rows) < risk, "yes", "no")
    table.loc[(table["year"] == 2024) & (table["city"] == "F"), "city"] = NEW_CITY
    return table.sort_values(["year", "fraud", "city"], ignore_index=True)


def tiny() -> pd.DataFrame:
    """30 rows, the positives last."""
    return pd.DataFrame({"x": np.arange(30.0), "y": [-1] * 15 + [1] * 15})


def amounts(rows: int = 4_000) -> pd.DataFrame:
    """A regression sorted by its target, with weights."""
    random = np.random.default_rng(2)
    table = pd.DataFrame(random.normal(size=(rows, 4)).round(1), columns=list("abcd"))
    table["amount"] = 100 + 10 * table["a"] + 5 * table["b"] * table["c"] + random.normal(size=rows)
    table["w"] = random.choice([0.5, 1, 4], rows)
    return table.sort_values("amount", ignore_index=True)


def kinds(rows: int = 4_000) -> pd.DataFrame:
    """Three classes, one after the other."""
    table = amounts(rows)
    table["kind"] = pd.qcut(table.pop("amount"), 3, ["low", "middle", "high"]).astype(str)
    return table.drop(columns="w")


def postcodes(rows: int = 12_000) -> pd.DataFrame:
    """5,000 levels, and a column of unique ids."""
    random = np.random.default_rng(3)
    table = pd.DataFrame({"x": random.normal(size=rows).round(1)})
    table["postcode"] = [f"P{code}" for code in random.permutation(rows) % 5_000]
    table["id"] = [f"C{number}" for number in range(rows)]
    table["y"] = 3 * table["x"] + random.normal(size=rows)
    return table


def searches(rows: int = 4_000) -> pd.DataFrame:
    """Grades from 0 to 3 in 250 queries, whose rows are scattered through the table."""
    random = np.random.default_rng(5)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(1), columns=list("abc"))
    table["search"] = random.integers(250, size=rows)
    relevance = table["a"] + table["b"] * table["c"] + random.normal(0, 0.7, rows)
    table["grade"] = np.digitize(relevance, [0.3, 1.2, 2])
    return table


def policies(rows: int = 4_000) -> pd.DataFrame:
    """Counts that grow with the exposure, sorted by it."""
    random = np.random.default_rng(6)
    table = pd.DataFrame(random.normal(size=(rows, 3)).round(1), columns=list("abc"))
    table["log_exposure"] = np.sort(random.uniform(-2, 2, rows)).astype(np.float32)
    table["claims"] = random.poisson(np.exp(table["log_exposure"] + 0.5 * table["a"]))
    return table


def shops(rows: int = 3_000) -> pd.DataFrame:
    """Three shops, and a fourth whose last month has one class."""
    random = np.random.default_rng(4)
    table = pd.DataFrame(random.normal(size=(rows, 2)).round(1), columns=["a", "b"])
    table["shop"] = random.choice(["north", "south", "east", "quiet"], rows, p=[0.5, 0.3, 0.1, 0.1])
    table["month"] = random.integers(1, 5, rows)
    table["sold"] = table["a"] + random.normal(0, 0.5, rows) > 0
    table.loc[(table["shop"] == "quiet") & (table["month"] == 4), "sold"] = False
    return table
