import json
from dataclasses import fields
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Literal

import openpyxl
import pytest
from pydantic import BaseModel

from axar import extractor
from axar._output.plain import plain_data
from axar._output.shape import Shape
from axar.cli._job import JobOptions
from axar.cli._labels import read_labels
from axar.cli._outputs import Layout, json_lines
from axar.cli._outputs.delimited import csv_lines
from axar.cli._results import Result
from axar.errors import InputError
from axar.evaluation._cases import read_cases


class Order(BaseModel):
    id: str
    day: date
    at: datetime
    opens: time
    total: Decimal
    count: int
    paid: bool
    kind: Literal["bill", "quote"]
    remark: str | None
    tags: list[str]


ORDER = Order(
    id="=A1",
    day=date(2024, 7, 9),
    at=datetime(2024, 7, 9, 14, 30),
    opens=time(9),
    total=Decimal("-1.234"),
    count=1000,
    paid=True,
    kind="bill",
    remark=None,
    tags=["a, b", "é"],
)


@pytest.fixture
def read(write):
    """The id, the text and the converted label of each case."""
    write("a.txt", "A")
    write("b.txt", "B")

    def read(content, name="labels.csv", output=Order, **given):
        defaults = {field.name: None for field in fields(JobOptions)} | {"inputs": (), "ocr": "auto"}
        agent = extractor(output)
        if content is not None:
            write(name, content)
        found = read_labels(Path(name), agent, JobOptions(**defaults | given))
        cases = read_cases("test", agent, [(item.input, item.label) for item in found])
        return [(item.id, item.input().text, case.expected) for item, case in zip(found, cases, strict=True)]

    return read


def column(read, name, *cells):
    rows = "".join(f"{id}.txt;{cell}\n" for id, cell in zip("ab", cells, strict=False))
    return [label[name] for _, _, label in read(f"id;{name}\n{rows}")]


def test_what_extract_writes_is_read_back_without_its_failed_rows(read, capsys):
    results = [Result("a.txt", None, plain_data(ORDER), warnings=["hm"]), Result("b.txt", "It failed.")]
    assert read("".join(csv_lines(lambda: iter(results), Layout(Shape(Order, "test"))))) == [
        ("a.txt", "A", dict(ORDER))
    ]
    assert read("".join(json_lines(results, Layout(Shape(Order, "Order")))), "labels.jsonl") == [
        ("a.txt", "A", dict(ORDER))
    ]
    assert capsys.readouterr().err.count("left out 1 row with no label") == 2


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("total", ["1.234,50 €", "1.234"], [Decimal("1234.5"), 1234]),
        ("total", ["0,5", "1,234"], [Decimal("0.5"), Decimal("1.234")]),
        ("total", ["($1,234.50)", "1\u202f000"], [Decimal("-1234.5"), 1000]),
        ("count", ["1,234", "7"], [1234, 7]),
        ("day", ["31/12/2024", "01/02/2024"], [date(2024, 12, 31), date(2024, 2, 1)]),
        ("day", ["12/31/24", "1/2/24"], [date(2024, 12, 31), date(2024, 1, 2)]),
        ("day", ["01.02.2024", "9. Juli 2024"], [date(2024, 2, 1), date(2024, 7, 9)]),
        ("day", ["09-Jul-24", "2024/07/09 00:00"], [date(2024, 7, 9)] * 2),
        ("at", ["7/19/2024 2:30 PM", "2024-07-19 14:30:00"], [datetime(2024, 7, 19, 14, 30)] * 2),
        ("opens", ["9:00", "12:05:00 AM"], [time(9), time(0, 5)]),
        ("paid", ["WAHR", "FALSE"], [True, False]),
        ("kind", ["Bill ", "quote"], ["bill", "quote"]),
        ("remark", ["007", "'tis"], ["007", "'tis"]),
    ],
)
def test_cells_of_other_locales(read, name, cells, values):
    assert column(read, name, *cells) == values


@pytest.mark.parametrize(
    ("name", "cells", "said"),
    [
        ("total", ["5", "1.234"], "labels.csv:3: total: '1.234' may be 1234 or"),
        ("day", ["01/02/2024"], "labels.csv:2: day: '01/02/2024' may be 2024-01-02 or 2024-02-01"),
        ("day", ["45482"], "labels.csv:2: day: '45482' is a number, and not a date"),
        ("remark", ["1,23457E+11"], "has lost digits"),
        ("tags", ["[“a”]"], "tags: .* is not JSON"),
        ("total", ["21%"], "labels.csv:2: the label does not fit the type. total: "),
        ("totl", ["1"], "'totl' is not a field. Did you mean 'total'"),
        ("colour", ["red"], "no column is a field"),
    ],
)
def test_a_cell_is_never_guessed(read, name, cells, said):
    with pytest.raises(InputError, match=said):
        column(read, name, *cells)


def test_an_empty_cell_is_none_where_that_is_allowed_and_otherwise_not_labelled(read):
    assert read("id,total,count,remark\na.txt,,1,\nb.txt,,,\n") == [("a.txt", "A", {"count": 1, "remark": None})]
    assert read("id,remark\na.txt,\n") == [("a.txt", "A", {"remark": None})]


def test_a_title_and_a_column_of_notes_are_left_out(read, capsys):
    assert read("July's labels\n\nID\tTotal\tChecked by\na.txt\t5\tAda\n") == [("a.txt", "A", {"total": 5})]
    assert "'Checked by' is not a field" in capsys.readouterr().err


def test_a_workbook_has_typed_cells(read, capsys):
    book = openpyxl.Workbook()
    book.active.append(["id", "day", "total", "paid", "remark"])
    book.active.append(["a.txt", datetime(2024, 2, 1), 1.234, False, 9.0])
    book.save("labels.xlsx")
    label = {"day": date(2024, 2, 1), "total": Decimal("1.234"), "paid": False, "remark": "9"}
    assert read(None, "labels.xlsx") == [("a.txt", "A", label)]
    assert "'remark' is text, but has cells that are numbers" in capsys.readouterr().err


def test_a_bare_answer_is_under_value(read):
    assert read('id,value\na.txt,"[1, 2]"\n', output=list[int]) == [("a.txt", "A", [1, 2])]


def test_a_path_is_looked_for_here_and_then_beside_the_labels(read, write):
    write("set/a.txt", "not this")
    write("set/scans/c.txt", "C")
    assert [text for _, text, _ in read("id,count\na.txt,1\nscans\\c.txt,2\n", "set/labels.csv")] == ["A", "C"]


def test_ids_may_be_the_names_of_given_files(read, write):
    write("scans/007.txt", "C")
    assert read("id,count\n7,1\n", inputs=["scans"]) == [("7", "C", {"count": 1})]
    write("scans/007.md", "D")
    with pytest.raises(InputError, match="several inputs have the id '007'"):
        read("id,count\n007,1\n", inputs=["scans"])


def test_ids_may_be_those_of_rows(read, write):
    write("texts.csv", "body\nfirst\nsecond\n")
    assert read("id,count\n2,5\n", inputs=["texts.csv"], column="body") == [("2", "second", {"count": 5})]
    with pytest.raises(InputError, match="labels.csv:2: there is no document '3'"):
        read("id,count\n3,5\n", inputs=["texts.csv"], column="body")


def test_the_texts_may_stand_beside_the_labels(read):
    assert read("body,count\nfirst,1\n", column="body") == [("labels.csv:2", "first", {"count": 1})]
    line = json.dumps({"id": "x", "input": "first", "output": {"count": 1}})
    assert read(line, "labels.jsonl") == [("x", "first", {"count": 1})]


def test_a_document_counts_once(read):
    assert len(read("id,total\na.txt,5\n./a.txt,5.00\n")) == 1
    with pytest.raises(InputError, match="labels.csv:3: './a.txt' has another label on line 2"):
        read("id,total\na.txt,5\n./a.txt,6\n")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('{"id": "c.txt", "output": {"count": 1}}', "labels.jsonl:1: there is no document 'c.txt'"),
        ('{"output": {"count": 1}}', "labels.jsonl:1: has no id"),
        ('{"id": "a.txt", "count": 1}', 'labels.jsonl:1: has no "output"'),
        ('{"id": "a.txt", "output": {"count": 1}, "random": "false"}', '1: "random" is not true or false'),
        ('{"id": "a.txt", "output": {"count": 1}, "random": 0}', '1: "random" is not true or false'),
        ('{"id": "a.txt", "output": {"count": 1}, "sha256": ["x"]}', '1: "sha256" is not'),
        ("\n", "has no labels"),
    ],
)
def test_a_bad_line_is_named(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content, "labels.jsonl")
