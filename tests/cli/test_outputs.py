"""Each table that extract writes reads back as one label for each document."""

import csv
import json
import shutil
import subprocess
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, TypeAdapter, computed_field

from axar._output.plain import plain_data
from axar._output.shape import Shape
from axar.cli._label_rows import UNLABELLED, label_rows
from axar.cli._outputs import Layout, is_ours, workbook, write_results
from axar.cli._results import Result
from axar.cli._tables import Table
from axar.errors import InputError

pytestmark = pytest.mark.usefixtures("folder")
FORMATS = ["out.csv", "out.xlsx", "out.jsonl"]


class Line(BaseModel):
    code: str = Field(alias="Code", serialization_alias="Code")
    price: Decimal
    note: str | None = None


class Invoice(BaseModel):
    id: str
    day: date | None
    lines: list[Line]
    total: Decimal
    paid: bool = False
    count: int = 0
    rate: float = 0
    at: datetime | None = None
    opens: time | None = None

    @computed_field
    def double(self) -> Decimal:
        return self.total * 2


def line(code, price, note=None):
    return Line(Code=code, price=price, note=note)


INVOICES = {
    "007": Invoice(
        id="00123456789012345678",
        day=date(2024, 2, 1),
        lines=[line("=1+1", "9.50", "Zoë\x1b\uffff"), line("#N/A", "-1.234"), line("'=x", "1234567890123456.78")],
        total="1234.50",
        paid=True,
        count=123456789012,
        rate=0.075,
        at=datetime(2024, 2, 1, 9, 30, 7),
        opens=time(9, 30),
    ),
    "=b.pdf": Invoice(id="1", day=None, lines=[], total=0, count=10**17, at=datetime(2024, 2, 1, tzinfo=UTC)),
    "c\udcff.pdf": Invoice(id=" a\nb", day=date(1850, 1, 1), lines=[line("007", 1)], total=1),
}
RESULTS = [*(Result(id, None, plain_data(each)) for id, each in INVOICES.items()), Result("d.pdf", "It failed.")]


def save(name, results=RESULTS, rows=None, output=Invoice):
    write_results(Path(name), lambda: iter(results), Layout(Shape(output, "test"), rows))
    return name


def labels(name, output=Invoice):
    return [(row.id, row.label) for row in label_rows(Path(name), Shape(output, "test"), Table("id"))]


def invoices(name):
    *read, failed = labels(name)
    assert failed == ("d.pdf", UNLABELLED)
    return {id: Invoice.model_validate(label, by_name=True) for id, label in read}


def cells(name="out.xlsx", sheet=0):
    header, *rows = openpyxl.load_workbook(name).worksheets[sheet].iter_rows()
    return [{title.value: cell for title, cell in zip(header, row, strict=True)} for row in rows]


@pytest.mark.parametrize("rows", [None, "lines"])
@pytest.mark.parametrize("name", FORMATS)
def test_every_table_reads_back(name, rows, capsys):
    assert invoices(save(name, rows=rows)) == INVOICES
    assert is_ours(Path(name))
    assert capsys.readouterr().err == ""


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_also_after_libreoffice_has_saved_it(folder):
    long = Result("long", None, plain_data(Invoice(id="a 😀" * 20_000, day=None, lines=[], total=1)))
    names = [save("plain.xlsx"), save("items.xlsx", rows="lines"), save("long.xlsx", [long])]
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "again", *names], check=True)
    assert invoices("again/plain.xlsx") == invoices("again/items.xlsx") == INVOICES
    assert labels("again/long.xlsx")[0][1]["id"] == long.output["id"]
    assert is_ours(Path("again/items.xlsx"))


class Maybe(BaseModel):
    a: int | None = None


class Order(BaseModel):
    name: str
    tags: list[str] | None = None
    parts: list[Maybe] | None = None


class Mail(BaseModel):
    to: str
    order: Order | None = None


class Letter(BaseModel):
    kind: Literal["letter"]
    pages: int


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("output", "rows", "values"),
    [
        (Order, "tags", [{"name": "a", "tags": tags} for tags in (["x", "", "x"], [], None)]),
        (Order, "parts", [{"name": "a", "parts": parts} for parts in ([{}], [{"a": 1}, {}], [], None)]),
        (Mail, "order.parts", [{"to": "a", "order": {"name": "b", "parts": [{"a": 1}, {"a": 2}]}}, {"to": "c"}]),
        (list[Maybe], "value", [[{"a": 1}, {"a": 1}], [], [{}]]),
        (list[date], "value", [["2024-01-02", "2024-03-04"], []]),
        (list[list[int]] | None, "value", [[[1, 2], []], None]),
        (dict[str, Any], None, [{"a": 1, "-b": "x"}, {"c": [True]}]),
        (Order | Letter, "tags", [{"kind": "letter", "pages": 2}, {"name": "a", "tags": ["x", "y"]}]),
        (Decimal, None, ["1.500"]),
    ],
)
def test_other_types_read_back(name, output, rows, values, capsys):
    adapter = TypeAdapter(output)
    wanted = [adapter.validate_python(value) for value in values]
    save(name, [Result(str(id), None, plain_data(value)) for id, value in enumerate(wanted)], rows, output)
    assert [adapter.validate_python(label) for _, label in labels(name, output)] == wanted
    assert capsys.readouterr().err == ""
    save(name, [Result("a", "It failed.")], rows, output)
    assert labels(name, output) == [("a", UNLABELLED)]


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.sampled_from([*"a '=-\"\n\t,;\0\x1b\ufffe😀", "_x000D_", "1"])).map("".join), min_size=1))
def test_any_text_reads_back(texts):
    value = {"name": "a", "tags": [text if text.strip() else "" for text in texts], "parts": None}
    for name in FORMATS:
        for rows in (None, "tags"):
            assert labels(save(name, [Result("a", None, value)], rows, Order), Order) == [("a", value)]


def test_items_repeat_their_document_and_have_only_their_own_doubts():
    doubts = {"lines.1.price": "Blurred.", "total": "Torn.", "lines": "One may lack."}
    results = [Result("a", None, RESULTS[0].output, warnings=["Hm."], doubtful=doubts), *RESULTS[1::2]]
    rows = list(csv.DictReader(Path(save("out.csv", results, "lines")).read_text("utf-8-sig").splitlines(True)))
    assert ",".join(list(rows[0])[:8]) == "id,output.id,day,lines #,lines.code,lines.price,lines.note,total"
    assert [(row["id"], row["lines #"], row["lines.price"], row["total"], row["error"]) for row in rows] == [
        ("a", "1", "9.50", "1234.50", ""),
        ("a", "2", "-1.234", "1234.50", ""),
        ("a", "3", "1234567890123456.78", "1234.50", ""),
        ("'=b.pdf", "0", "", "0", ""),
        ("d.pdf", "", "", "", "It failed."),
    ]
    shared = "total: Torn.\nlines #: One may lack."
    assert [row["warnings"] for row in rows[:3]] == [f"Hm.\n{shared}", f"{shared}\nlines.price: Blurred.", shared]

    second = json.loads(Path(save("out.jsonl", results, "lines")).read_text("utf-8").split("\n")[1])
    assert (second["item"], second["output"]["lines"]["price"]) == ({"of": "lines", "number": 2}, "-1.234")
    assert second["doubtful"]["lines.price"] == "Blurred."


@pytest.mark.parametrize(
    ("rows", "wanted"),
    [
        ("a,x,2,q\nb,y,1,r\na,x,1,p", [("a", "x", "pq"), ("b", "y", "r")]),  # Sorted.
        ("a,x,1,p\na,x,1,new\na,x,2,q", [("a", "x", "pnewq")]),  # A copy of a row.
        ("a,x,1,p\na,,,1\n,,,2\na,x,2,q", [("a", "x", "p12q")]),  # Added, with no more than the item.
        (",x,1,p\n,x,2,q\n,x,1,r", [("", "x", "pq"), ("", "x", "r")]),  # Inputs with no id.
        ("a,x,2,q", [("a", "x", "q")]),  # Removed.
        ("a,x,0,p", [("a", "x", "p")]),  # Filled in.
        ("a,x,1,p\na,x,2,q\na,y,1,r", [("a", "x", "pq"), ("a", "y", "r")]),  # Two inputs with one id.
    ],
)
def test_rows_that_a_person_has_changed(write, rows, wanted):
    found = labels(write("t.csv", f"id,name,tags #,tags\n{rows}\n"), Order)
    assert [(id, label["name"], "".join(label["tags"])) for id, label in found] == wanted


def test_item_columns_need_no_numbers(write):
    found = labels(write("t.csv", "id;parts.a\na;1\na;2\n"), Order)
    assert found == [("a", {"parts": [{"a": 1}, {"a": 2}]})]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("id,name,tags #,tags\na,x,1,p\na,y,2,q", "t.csv:3: 'name' is not as on line 2"),
        ("id,name,tags #,tags\na,x,one,p", "t.csv:2: tags #: 'one' is not an item's number"),
    ],
)
def test_an_unclear_change_is_named(write, table, said):
    with pytest.raises(InputError, match=said):
        labels(write("t.csv", table), Order)


def test_cells_have_their_types_and_text_stays_text():
    first, second, third, empty, old, _ = cells(save("out.xlsx", rows="lines"))
    assert {title: cell.value for title, cell in first.items() if cell.value is not None} == {
        "id": "007",
        "output.id": "00123456789012345678",
        "day": datetime(2024, 2, 1),
        "lines #": 1,
        "lines.code": "=1+1",
        "lines.price": 9.5,
        "lines.note": "Zoë\\u001b\\uffff",
        "total": 1234.5,
        "paid": True,
        "count": 123456789012,
        "rate": 0.075,
        "at": datetime(2024, 2, 1, 9, 30, 7),
        "opens": time(9, 30),
        "double": 2469,
    }
    assert [first[title].number_format for title in ("total", "count", "day")] == ["0.00", "0", "yyyy-mm-dd"]
    assert {cell.data_type for cell in (first["lines.code"], second["lines.code"], empty["id"])} == {"s"}
    assert second["lines.note"].number_format == "@"
    kept_as_text = [third["lines.price"], empty["count"], empty["at"], old["day"]]
    assert [cell.value for cell in kept_as_text] == [
        *("1234567890123456.78", "100000000000000000", "2024-02-01T00:00:00Z", "1850-01-01")
    ]
    sheet = first["id"].parent
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", "A1:P7")
    assert sheet.column_dimensions["B"].width == 22


@pytest.mark.parametrize(("rows", "column", "note"), [(None, "lines", "lines.0.price: "), ("lines", "lines.price", "")])
def test_doubtful_cells_are_marked_with_their_reason(monkeypatch, rows, column, note):
    monkeypatch.setattr(workbook, "_MOST_NOTES", 1)
    doubtful = {"lines.0.price": "Blurred\0.", "total": "Torn."}
    result = Result("a", None, RESULTS[0].output, doubtful=doubtful, checked=["day"])
    first, *_, failed = cells(save("out.xlsx", [result, RESULTS[-1]], rows))
    fills = {title: cell.fill.fgColor.rgb[2:] for title, cell in first.items() if cell.fill.fill_type}
    assert fills == {column: "FFEB9C", "total": "FFEB9C", "day": "DDF0D9"}
    assert first[column].comment.text == f"{note}Blurred\\u0000."
    assert first["total"].comment is None
    assert "total: Torn." in first["warnings"].value
    assert failed["error"].fill.fill_type


def test_what_a_cell_or_a_sheet_has_no_room_for_goes_on_in_the_next(monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 3)
    values = [{"name": name, "tags": ["x"], "parts": None} for name in ("a", "b", "😀" * 20_000, "=" * 70_000, "e")]
    save("out.xlsx", [Result(str(id), None, value) for id, value in enumerate(values)], output=Order)
    assert openpyxl.load_workbook("out.xlsx").sheetnames == ["Results", "Results (part 2)", "Results (part 3)"]
    faces, signs = cells(sheet=1)
    assert [len(signs[title].value) for title in ("name", "name (part 2)", "name (part 3)")] == [32767, 32767, 4466]
    assert len(faces["name"].value) == 16383
    assert [label for _, label in labels("out.xlsx", Order)] == values


def test_a_row_is_tall_enough_to_read_its_error():
    results = [Result("a", "Torn."), Result("b", "word " * 30), Result("c", "line\n" * 99)]
    sheet = openpyxl.load_workbook(save("out.xlsx", results)).active
    assert [sheet.row_dimensions[row].height for row in (2, 3, 4)] == [None, 45, 120]


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="16,384. Write a .jsonl"):
        save("out.xlsx", [Result("a", None, dict.fromkeys(map(str, range(16_384)), 1))], output=dict[str, int])


def test_a_failed_write_leaves_the_old_workbook(folder, monkeypatch):
    def fills_the_disk(book, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    old = Path(save("out.xlsx")).read_bytes()
    monkeypatch.setattr(openpyxl.Workbook, "save", fills_the_disk)
    with pytest.raises(InputError, match="No space left"):
        save("out.xlsx")
    assert [path.read_bytes() for path in folder.iterdir()] == [old]


def test_another_workbook_is_not_ours(write):
    openpyxl.Workbook().save("theirs.xlsx")
    assert not is_ours(Path("theirs.xlsx"))
    assert not is_ours(Path(write("broken.xlsx", b"PK\3\4 and no more")))
