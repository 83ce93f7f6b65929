import csv
import io
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar.cli import _tables
from axar.cli._tables import Table
from axar.errors import InputError

ROWS = [("007", "Café Müller, Zürich; 9,50"), ("008", 'Two\nlines, "quoted"')]
CLEAN = 'id,text\n007,"Café Müller, Zürich; 9,50"\n008,"Two\nlines, ""quoted"""\n'


def read(name, **options):
    return [(id, text) for _, id, text in Table("text", **options).read(Path(name), lambda message: None)]


def delimited(mark, rows=ROWS, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=mark, **options).writerows([("id", "text"), *rows])
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(delimited(mark, quoting=quoting) for mark in ",;\t|" for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r")),
        "sep=;\n" + delimited(";"),
        "Text,\nExported today,by Ann,at noon\n\n" + CLEAN,
        CLEAN.replace("\n008", "\n\n,\nid,text\n008") + " , \n\n",
        CLEAN.replace("id,text", " ID , Text\xa0"),
        CLEAN.replace(',"', ', "').replace("id,", "id, "),
    ],
)
def test_a_table_as_people_save_it(write, content):
    assert read(write("t.csv", content)) == ROWS


@given(st.lists(st.text(' ab,;\t|"\n\u2028é', min_size=1).filter(str.strip), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_comes_back(tmp_path_factory, texts, mark):
    file, rows = tmp_path_factory.getbasetemp() / "any.csv", [(str(at), text) for at, text in enumerate(texts)]
    file.write_bytes(delimited(mark, rows).encode())
    assert read(file, encoding="utf-8") == rows


def test_one_column_and_a_very_long_cell(write):
    long = "x" * 300_000
    assert read(write("t.csv", f'text\na, b\n"c; d"\n{long}\n')) == [(None, "a, b"), (None, "c; d"), (None, long)]


def test_json_lines(write):
    content = '\ufeff{"id": "007", "text": "a\u2028b"}\r\n\r\n{"text": {"k": "é"}, "id": 8}\r\n{"id": 9}'
    assert read(write("t.jsonl", content)) == [("007", "a\u2028b"), (8, '{"k": "é"}'), (9, "")]


def test_a_workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("May")
    for row in (["Receipts"], [], [None, "id", "text"], [None, 7, "a_x000D_\nb"], [], [None, 8.0, 1.5]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save("t.xlsx")
    assert read("t.xlsx") == [("007", "a\nb"), ("8", "1.5")]
    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    with pytest.raises(InputError, match="several sheets .* 'May', 'May Copy'"):
        read("t.xlsx")
    with pytest.raises(InputError, match="no sheet 'June'"):
        read("t.xlsx", sheet="June")
    assert len(read("t.xlsx", sheet="May")) == 2


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("t.csv", "id,text\n1,a\n2,b, c\n", "t.csv:3: .*3 cells under a header of 2"),
        ("t.csv", 'id,text\n1,"a\n2,b\n', "t.csv:2: .*end of data"),
        ("t.csv", "id,text,text\n1,a,b\n", "2 columns are called 'text'"),
        ("t.csv", "Title\nid;body\n1;a\n", "no column 'text'. Name one of: 'id', 'body'"),
        ("t.csv", "", "is empty"),
        ("t.jsonl", '{"text": "a"}\n{"text": ', "t.jsonl:2: is not a JSON object"),
        ("t.jsonl", '[{"text": "a"}]', "t.jsonl:1: .*it is a list"),
        ("t.jsonl", '{"body": "a"}', "Name one of: 'body'"),
        ("t.xlsx", "id,text", "is broken or has a password"),
        ("t.xls", "x", "Save it as .xlsx"),
    ],
)
def test_an_unclear_table_names_the_cause(write, name, content, said):
    with pytest.raises(InputError, match=said):
        read(write(name, content))


def test_the_size_limit(folder):
    with open("t.csv", "wb") as file:
        file.truncate(_tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="200 MiB"):
        read("t.csv")
