"""A correction lasts, and reaches the output."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

TEA = {"item": "Tea", "price": "1.50"}
DOCUMENTS = {
    "a.txt": ("Acme 2025-03-04 Tea 1.50 Total 9.50", {"shop": "Acme", "total": "9.60", "day": "2025-03-04"}),
    "b.txt": ("007 Tea 1.50 Total 20.00", {"shop": "007", "total": "20.00", "lines": [TEA]}),
    "c.txt": ("Łódź 5", {"shop": "Łódź", "total": "5"}),
    "d.txt": ("Dud 3", {"shop": "Dud"}),
}


def table(name="out.csv"):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


def edit(old, new, encoding="utf-8-sig"):
    text = Path("out.csv").read_bytes().decode("utf-8-sig")
    assert old in text
    Path("out.csv").write_bytes(text.replace(old, new).encode(encoding, "replace"))


@pytest.fixture
def tab(run, open_tab):
    run(DOCUMENTS)
    tab = open_tab()
    tab.look(stop=(0, False))
    return tab


@pytest.mark.parametrize("options", [(), ("--fresh",), ("--limit", "1")])
def test_it_outlasts_another_run(tab, run, options):
    tab.type("9.50", "total")
    run(DOCUMENTS, *options)
    assert (table()["docs/a.txt"]["total"], table()["docs/a.txt"]["warnings"]) == ("9.50", "")


def test_it_wins_over_a_new_answer_whose_other_fields_are_taken(tab, run):
    tab.type("9.50", "total")
    run({"a.txt": (DOCUMENTS["a.txt"][0], {"shop": "Tea", "total": "1.50"})}, "--fresh")
    assert [table()["docs/a.txt"][name] for name in ("shop", "total")] == ["Tea", "9.50"]
    assert tab.look()["version"] and tab.result().output["shop"] == "Tea"


def test_unchecked_values_that_it_keeps_from_an_old_answer_are_doubtful(tab, run):
    tab.look(stop=(1, False))
    tab.change("accept", "lines", 0, "item")
    text, answer = DOCUMENTS["b.txt"]
    run({"b.txt": (text, answer | {"lines": [TEA | {"price": "20.00"}]})}, "--fresh")
    assert "lines.0.price: It was kept from an earlier answer" in table()["docs/b.txt"]["warnings"]


def test_it_follows_a_renamed_file(tab, run):
    tab.type("9.50", "total")
    Path("docs/a.txt").rename("docs/z.txt")
    run({})
    assert table()["docs/z.txt"]["total"] == "9.50"


def test_for_a_changed_document_it_is_shown_again_and_not_applied(tab, run, axar, labels):
    tab.type("9.50", "total")
    tab.type("Acme Ltd", "shop")
    run({"a.txt": ("Acme Total 11.00", {"shop": "Acme", "total": "11.00"})})
    assert table()["docs/a.txt"]["total"] == "11.00"
    assert (
        'total: The document has changed since this was checked. It was then "9.50".'
        in table()["docs/a.txt"]["warnings"]
    )
    assert "docs/a.txt has changed" in axar("eval", "invoice.py:Invoice", "out.labels.jsonl").stderr

    assert tab.look(stop=None)["stop"].position == 0
    tab.change("accept", "total")
    assert list(tab.result().doubtful) == ["shop"]
    assert (labels()[0]["output"], labels()[0]["earlier"]) == ({"total": "11.00"}, {"shop": "Acme Ltd"})
    tab.change("accept", "shop")
    assert tab.result().status == "ok"


def test_rows_of_a_table_with_one_id_keep_their_own_corrections(run, axar, write, open_tab):
    run(DOCUMENTS)
    write("rows.csv", "id,text\n1,Acme one\n1,Acme two\n")
    command = ("extract", "invoice.py:Invoice", "rows.csv", "--column", "text", "-o", "rows.jsonl", "--uncited", "flag")
    axar(*command)
    tab = open_tab("rows.jsonl")
    tab.look(stop=(1, False))
    tab.type("2", "total")
    axar(*command)
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    assert [row["output"]["total"] for row in rows] == ["9.60", "2"]
    assert "changed" not in str(rows)


def test_eval_reads_the_same_file_without_what_is_unsettled(run, open_tab, axar):
    lines = [{"item": "Tea", "price": "7"}, {"item": "Jam", "price": "8"}]
    run({"a.txt": ("Acme Tea 1 Jam 2 Total 3", {"shop": "Acme", "total": "9", "lines": lines})})
    tab = open_tab()
    tab.type("3", "total")
    tab.type("1", "lines", 0, "price")

    def measured():
        report = json.loads(
            axar("eval", "invoice.py:Invoice", "out.labels.jsonl", "--uncited", "flag", "--json").stdout
        )
        return report["right"], report["total"]

    assert measured() == (0, 1)
    tab.type("2", "lines", 1, "price")
    assert measured() == (2, 5)


def test_lines_that_others_wrote_are_applied_and_kept(tab, run, write, labels):
    others = [{"id": "docs\\c.txt", "output": {"total": 6}, "by": "Ada"}, {"id": "gone.txt", "output": {"total": 1}}]
    write("out.labels.jsonl", "\ufeff" + "\r\n".join(map(json.dumps, others)))
    tab.look()
    tab.type("9.50", "total")
    run({})
    assert (table()["docs/c.txt"]["total"], labels()[:2]) == ("6", others)


@pytest.mark.parametrize(
    "line",
    [
        '{"id": "a"',
        '{"id": "a"}',
        '{"id": "a", "output": {}, "checked": 1}',
        '{"id": "a", "output": {}, "random": "no"}',
        '{"id": "a", "output": {}, "sources": {"total": 1}}',
    ],
)
def test_a_broken_labels_file_is_named_before_any_request(run, write, refused, server, line):
    write("out.labels.jsonl", line)
    refused(run(DOCUMENTS), "out.labels.jsonl:1:")
    assert (server.requests, Path("out.labels.jsonl").read_text()) == ([], line)


def test_what_is_typed_into_the_table_becomes_corrections(tab, run, labels):
    edit("Acme,9.60", "ACME,9.50")
    edit("docs/d.txt,,", "docs/d.txt,Dud,3")
    edit('""price"": ""1.50""}', '""price"": ""1.50""}, {""item"": ""Jam"", ""price"": 2}')
    edited = Path("out.csv").read_bytes()
    said = run({}).stderr
    assert "kept as out.edited-1.csv" in said and "5 corrections" in said
    assert Path("out.edited-1.csv").read_bytes() == edited
    assert [label["output"] for label in labels()] == [
        {"shop": "ACME", "total": "9.50"},
        {"lines": [TEA, {"item": "Jam", "price": "2"}]},
        {"shop": "Dud", "total": "3"},
    ]
    assert (table()["docs/a.txt"]["total"], table()["docs/d.txt"]["error"]) == ("9.50", "")
    assert "kept as" not in run({}).stderr


def test_what_a_spreadsheet_changes_unasked_is_no_correction(tab, run):
    edit("007,20.00", "7,20")
    edit("2025-03-04", "04.03.2025")
    edit("9.60", "9.6", encoding="cp1252")
    assert "kept as out.edited-1.csv" in run({}).stderr
    assert not Path("out.labels.jsonl").exists()
    assert (table()["docs/b.txt"]["shop"], table()["docs/c.txt"]["shop"]) == ("007", "Łódź")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("9.60", "-4", "Not taken over: docs/a.txt: total: It should be"), ("9.60", '"9', "could not be taken over")],
)
def test_an_edit_that_cannot_be_taken_over_is_named_and_kept(tab, run, old, new, words):
    edit(old, new)
    edited = Path("out.csv").read_bytes()
    assert words in run({}).stderr
    assert Path("out.edited-1.csv").read_bytes() == edited


def test_a_table_that_was_open_during_a_review_undoes_nothing(tab):
    as_opened = Path("out.csv").read_bytes()
    tab.type("9.50", "total")
    tab.publish()
    Path("out.csv").write_bytes(as_opened.replace(b"Acme,", b"Acme Ltd,"))
    (told,) = tab.publish()
    assert "1 correction (docs/a.txt: shop)" in told
    assert [table()["docs/a.txt"][name] for name in ("shop", "total")] == ["Acme Ltd", "9.50"]


@pytest.mark.parametrize("options", [(), ("--rows", "lines")])
def test_an_edit_of_a_workbook(run, labels, options):
    run(DOCUMENTS, *options, output="out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    next(cell for cell in book.active[2] if cell.value == 9.6).value = 9.5
    book.save("out.xlsx")
    run({}, *options, output="out.xlsx")
    assert [label["output"] for label in labels()] == [{"total": "9.5"}]
    assert 9.5 in [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]]


def test_an_output_with_no_record_is_kept_only_if_it_differs(tab, run):
    Path("out.csv.axar-review.db").unlink()
    run({})
    assert not list(Path().glob("*edited*"))
    Path("out.csv.axar-review.db").write_bytes(b"damaged" * 100)
    edit("9.60", "9.50")
    assert "may have been changed by hand" in run({}).stderr
    assert table("out.edited-1.csv")["docs/a.txt"]["total"] == "9.50"


def test_none_of_its_files_is_read_as_a_document(run, open_tab):
    run(DOCUMENTS, output="docs/out.jsonl")
    open_tab("docs/out.jsonl").type("Dud", "shop")
    Path("docs/out.jsonl").write_text("my own notes")
    run({}, output="docs/out.jsonl")
    assert "4 rows" in run({}, output="docs/out.jsonl").stderr


def test_what_a_killed_run_has_left_is_cleared_away(run, write):
    for name in (".out.csv.draft", ".out.csv.draft-journal"):
        write(name, "half written")
    run(DOCUMENTS)
    assert (len(table()), list(Path().glob("*draft*"))) == (4, [])
