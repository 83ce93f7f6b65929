"""Results from numpy, pandas and polars, and results that cannot be sent."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel

from axar.errors import DefinitionError
from axar.messages import ToolCall
from axar.tools import ToolResult
from axar.tools._tool import to_return
from tests.tools.calling import sent

SALES = pd.DataFrame({"city": ["Bern", "Bern", "Chur"], "sold": [1, 2, 3]})


class Holder(BaseModel):
    value: object


CASES = [
    (np.int64(3), 3),
    (np.float32(0.1), 0.1),
    (np.bool_(True), True),
    (np.datetime64("2026-01-02T03:04:05.000000006"), "2026-01-02T03:04:05.000000006"),
    (np.timedelta64(90, "s"), "PT1M30S"),
    (np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
    (np.array(2.5), 2.5),
    (np.array([0.1, np.nan], dtype="float32"), [0.1, None]),
    (np.array(["2026-01-02", "NaT"], dtype="datetime64[D]"), ["2026-01-02", None]),
    (np.array([(1, "a")], dtype=[("n", "i4"), ("s", "U1")]), [{"n": 1, "s": "a"}]),
    (np.ma.array([1.5, 2.5], mask=[0, 1]), [1.5, None]),
    ({"top": [np.int8(1)], np.int64(2): 0}, {"top": [1], "2": 0}),
    (Holder(value=np.arange(2)), {"value": [0, 1]}),
    (SALES[:1], [{"city": "Bern", "sold": 1}]),
    (SALES[2:], [{"index": 2, "city": "Chur", "sold": 3}]),
    (SALES[:0], []),
    (SALES.groupby("city").sum(), [{"city": "Bern", "sold": 3}, {"city": "Chur", "sold": 3}]),
    (SALES[2:].groupby("city").agg(["min", "max"]), [{"city": "Chur", "sold, min": 3, "sold, max": 3}]),
    (pd.DataFrame([[1, 2]], columns=["a", "a"]), {"columns": ["a", "a"], "rows": [[1, 2]]}),
    (pd.DataFrame({"n": [2**60 + 1], "x": [0.5]}), [{"n": 2**60 + 1, "x": 0.5}]),
    (pd.DataFrame({"at": pd.to_datetime(["2026-01-02", None])}), [{"at": "2026-01-02T00:00:00"}, {"at": None}]),
    (pd.DataFrame({"at": pd.to_datetime([None])}).to_dict("records"), [{"at": None}]),
    (SALES["sold"], [1, 2, 3]),
    (SALES["city"].value_counts(), {"Bern": 2, "Chur": 1}),
    (SALES.set_index("city")["sold"], [["Bern", 1], ["Bern", 2], ["Chur", 3]]),
    (SALES["city"].unique(), ["Bern", "Chur"]),
    (SALES.columns, ["city", "sold"]),
    (pd.Series([1, None], dtype="Int64"), [1, None]),
    (pd.Series(pd.period_range("2026-01", periods=1, freq="M")), ["2026-01"]),
    (pl.DataFrame({"day": [date(2026, 1, 2)], "tags": [["a"]]}), [{"day": "2026-01-02", "tags": ["a"]}]),
    (pl.Series([0.1, None, float("nan")], dtype=pl.Float32), [0.1, None, None]),
]


@pytest.mark.parametrize("number", range(len(CASES)))
def test_arrays_and_frames_are_sent_as_data(number):
    value, data = CASES[number]

    def look():
        return value

    assert json.loads(sent(look)) == data


def test_meta_takes_them_too():
    result = ToolResult("ok", meta={"rows": np.int64(3)})
    assert to_return(ToolCall("1", "look", "{}"), result, 100).meta == {"rows": 3}


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "result",
    [
        ToolResult(object()),
        ToolResult(circular()),
        ToolResult(b"\xff"),
        ToolResult(iter([1, object()])),
        ToolResult(pl.LazyFrame({"a": [1]})),
        ToolResult("Paid.", meta={"client": object()}),
    ],
)
def test_a_result_that_cannot_be_written_still_says_that_the_tool_ran(result):
    with pytest.raises(DefinitionError, match="'pay': its result cannot be written as JSON.*did run") as caught:
        to_return(ToolCall("1", "pay", "{}"), result, 100)
    record = caught.value.record
    assert (record.call_id, record.status, "ran" in record.content) == ("1", "ok", True)


def test_none_of_those_packages_is_imported():
    code = """
import sys
from axar._attachment import CollectedAttachments
from axar.tools._data import result_text
try:
    result_text(object(), CollectedAttachments())
except ValueError:
    print({"numpy", "pandas", "polars"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
