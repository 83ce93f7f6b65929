"""A tool's result as JSON text, with the values of numpy, pandas and polars as plain data.

None of those packages is imported here: if one of its values exists, the package is in `sys.modules` already.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from axar._attachment import CollectedAttachments


def result_text(value: Any, attachments: CollectedAttachments) -> str:
    """`value` as JSON. The attachments in it are added to `attachments`.

    Raises:
        ValueError: If a part of it has no JSON form.
    """
    given = len(attachments)
    try:
        return to_json(value, context=attachments, fallback=_as_data).decode()
    except ValueError as error:
        # Pydantic takes pandas' `NaT` for a datetime, and so fails on it without asking the fallback.
        try:
            value = _without_nat(value)
        except (ValueError, RecursionError):
            raise error from None
    del attachments[given:]
    return to_json(value, context=attachments, fallback=_as_data).decode()


def meta_data(meta: Mapping[str, Any]) -> dict[str, Any]:
    """The `meta` of a result as JSON data. Raises as `result_text` does."""
    data: dict[str, Any] = to_jsonable_python(meta, fallback=_as_data) if meta else {}
    return data


def _as_data(value: Any) -> Any:
    """A value that pydantic does not know, one step nearer to plain data."""
    if numpy := sys.modules.get("numpy"):
        if isinstance(value, numpy.ndarray):
            return _from_array(value, numpy)
        if isinstance(value, numpy.generic):
            return _from_scalar(value)

    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.DataFrame):
            return _from_frame(value)
        if isinstance(value, pandas.Series):
            return _from_series(value)
        if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
            return _cells(value)
        if isinstance(value, (pandas.Period, pandas.Interval)):
            return str(value)
        if value is pandas.NA:
            return None

    if polars := sys.modules.get("polars"):
        if isinstance(value, polars.DataFrame):
            return _records(value.columns, [_from_polars(column, polars) for column in value.get_columns()])
        if isinstance(value, polars.Series):
            return _from_polars(value, polars)

    raise ValueError(f"{type(value).__name__} has no JSON form")


def _from_array(array: Any, numpy: Any) -> Any:
    if array.dtype.kind in "biuU" or isinstance(array, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
        return array.tolist()
    array = numpy.asarray(array)  # The rows of a `matrix` are matrices, without end.
    if array.ndim == 0:
        return _null_if_missing(array[()])
    return [_null_if_missing(item) for item in array]


def _from_scalar(scalar: Any) -> Any:
    kind = scalar.dtype.kind
    if kind == "f":
        # By way of its text, or the float32 0.1 would be sent as 0.10000000149011612.
        return _null_if_missing(float(str(scalar)))
    if kind == "c":
        return complex(scalar)
    if kind in "mM" and str(scalar) == "NaT":
        return None
    # Of nanoseconds, `item()` would give a bare count.
    if kind == "M":
        return str(scalar)
    if kind == "m":
        return str(scalar) if isinstance(scalar.item(), int) else scalar.item()
    if scalar.dtype.names:
        return {name: _null_if_missing(scalar[name]) for name in scalar.dtype.names}
    return scalar.item()


def _from_frame(frame: Any) -> Any:
    """One object for each row. The index is among its fields, unless it only counts the rows."""
    names = [_label(name) for name in frame.columns]
    columns = [_cells(column) for _, column in frame.items()]
    index = frame.index
    if not _only_counts(index):
        names = [*_index_names(index), *names]
        columns = [*(_cells(index.get_level_values(level)) for level in range(index.nlevels)), *columns]
    return _records(names, columns)


def _from_series(series: Any) -> Any:
    """A list if the index only counts the values, else an object by label, or pairs if labels repeat."""
    values = _cells(series)
    if _only_counts(series.index):
        return values
    labels = [_label(label) for label in series.index]
    pairs = list(zip(labels, values, strict=True))
    return dict(pairs) if len(set(labels)) == len(labels) else pairs


def _from_polars(series: Any, polars: Any) -> list[Any]:
    if series.dtype == polars.Float32:
        series = series.cast(polars.String).cast(polars.Float64)
    return [_null_if_missing(value) for value in series.to_list()]


def _records(names: list[str], columns: list[list[Any]]) -> Any:
    rows = list(zip(*columns, strict=True))
    if len(set(names)) < len(names):  # An object would keep only one of two columns with the same name.
        return {"columns": names, "rows": rows}
    return [dict(zip(names, row, strict=True)) for row in rows]


def _cells(column: Any) -> list[Any]:
    """The values of a pandas series, index or array."""
    is_float32 = str(column.dtype) == "float32"
    values = column.to_numpy() if is_float32 else column
    return [_null_if_missing(value) for value in values]


def _only_counts(index: Any) -> bool:
    counting = sys.modules["pandas"].RangeIndex(len(index))
    return bool(index.names == [None] and index.equals(counting))


def _index_names(index: Any) -> list[str]:
    defaults = ["index"] if index.nlevels == 1 else [f"level_{level}" for level in range(index.nlevels)]
    return [default if name is None else _label(name) for name, default in zip(index.names, defaults, strict=True)]


def _label(label: Any) -> str:
    if isinstance(label, tuple):
        return ", ".join(str(level) for level in label if str(level))
    return str(label)


def _null_if_missing(value: Any) -> Any:
    is_nan = isinstance(value, float) and math.isnan(value)
    return None if is_nan or _is_nat(value) else value


def _is_nat(value: Any) -> bool:
    return value is getattr(sys.modules.get("pandas"), "NaT", None)


def _without_nat(value: Any) -> Any:
    if isinstance(value, Iterator):
        raise ValueError("The first attempt may have used up some of its items.")
    if isinstance(value, dict):
        return {key: _without_nat(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_without_nat(item) for item in value]
    return None if _is_nat(value) else value
