"""Tables that are passed from Python."""

from typing import Any

import pandas as pd
import pyarrow as pa

from boostbench.datasets import vectors
from boostbench.datasets.encoding import as_array, from_pandas
from boostbench.errors import InputError


def as_arrow(table: Any) -> pa.Table:
    """Return the table with its categories as text: Parquet reads numeric ones back as numbers."""
    if isinstance(table, pd.DataFrame):
        named = [name for name in table.index.names if name and name not in table.columns]
        frame = table.reset_index(named) if named else table
        columns = [_from_series(series) for _, series in frame.items()]
        table = pa.table(columns, [str(name) for name in frame.columns])
    elif hasattr(table, "__arrow_c_stream__"):
        table = pa.table(table)
    else:
        raise InputError(
            f"data is a {type(table).__name__}, not a path, a pandas or an Arrow table."
        )
    columns = [
        as_array(raw).cast(pa.string()) if pa.types.is_dictionary(raw.type) else raw
        for raw in table.columns
    ]
    return pa.table(columns, table.column_names)


def _from_series(series: pd.Series) -> pa.Array:
    # Spark's toPandas() leaves its vectors as objects.
    if series.dtype == object and any(hasattr(v, "toArray") for v in series.dropna().iloc[:1]):
        return vectors.from_objects(series)
    return from_pandas(series)
