import json
from pathlib import Path

import pytest


@pytest.fixture
def evaluate(axar, extract, write):
    write("in/a.txt", "Acme: 5.00")
    write("in/b.txt", "Bolt: 9.00")
    write("labels.csv", "id;company;total\nin/a.txt;ACME;5,0\nin/b.txt;Bolt;90\n")
    return lambda *arguments: axar("eval", "receipt.py:Receipt", *arguments)


def test_the_table_names_cases_by_their_ids(evaluate):
    result = evaluate("labels.csv")
    assert result.exit_code == 0
    assert result.stdout.startswith("75.0% right: 3 of 4 values")
    assert result.stdout.split()[-4:] == ["in/b.txt", "total", "90", "9.00"]


@pytest.mark.parametrize(("least", "code"), [("0.75", 0), ("0.76", 3), ("95", 2), ("nan", 2)])
def test_the_gate(evaluate, least, code):
    assert evaluate("labels.csv", "--min-accuracy", least).exit_code == code


def test_a_failed_case_fails_the_command_unless_a_gate_decides(evaluate, write):
    write("in/b.txt", "Wrong: 9.00")
    assert evaluate("labels.csv").exit_code == 1
    assert evaluate("labels.csv", "--min-accuracy", "0.5").exit_code == 0


def test_json(evaluate):
    data = json.loads(evaluate("labels.csv", "--json").stdout)
    assert (data["accuracy"], data["fields"]["total"]["right"], data["usage"]["requests"]) == (0.75, 1, 2)
    assert data["mistakes"] == [{"id": "in/b.txt", "index": 1, "path": "total", "expected": "90", "got": "9.00"}]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_the_output_and_the_checkpoint_of_extract_serve_as_they_are(evaluate, extract, server, name):
    extract("in", "-o", name)
    assert evaluate(name, "--checkpoint", f"{name}.axar.db", "--min-accuracy", "1").exit_code == 0
    assert len(server.requests) == 2


def test_a_bad_label_stops_it_before_any_request(evaluate, write, server, refused):
    refused(evaluate(write("l.csv", "id,total\nin/a.txt,5\nin/c.txt,5\n")), "l.csv:3", "no document 'in/c.txt'")
    refused(evaluate(write("l.csv", "id,total\nin/a.txt,five\n")), "l.csv:2", "total")
    refused(evaluate("none.csv"), "none.csv", "No such file")
    assert not server.requests


def test_comparing_with_a_saved_run(evaluate, write, server, refused):
    Path("old.json").write_text(evaluate("labels.csv", "--json").stdout)
    write("in/b.txt", "Bolt: 90.0")
    total = json.loads(evaluate("labels.csv", "--compare", "old.json", "--json").stdout)["comparison"]["fields"][
        "total"
    ]
    assert total == {"this": 1, "other": 0.5, "better": 1, "worse": 0, "p_value": 1, "significant": False}
    assert "0 fields of 2 can be told apart" in evaluate("labels.csv", "--compare", "old.json").stdout

    server.requests.clear()
    refused(evaluate(write("l.csv", "id,total\nin/a.txt,5\nin/b.txt,5\n"), "--compare", "old.json"), "same cases")
    refused(evaluate("labels.csv", "--compare", "labels.csv"), "is not a saved run")
    assert not server.requests


def test_a_failed_case_is_put_in_words_for_a_shell(extract, axar, write):
    write("a.txt", "Wrong: 2")
    write("labels.jsonl", '{"id": "a.txt", "output": {"total": 2}}')
    for options in ([], ["--json"]):
        said = axar("eval", "receipt.py:Receipt", "labels.jsonl", *options).stdout
        assert "What the model gave for total was not found" in said and ".raw" not in said


def test_the_id_0_stays_an_id(extract, axar, write):
    write("rows.jsonl", '{"id": 0, "text": "Aldi: 4.10"}')
    write("labels.jsonl", '{"id": 0, "output": {"total": "4.10"}}')
    result = axar("eval", "receipt.py:Receipt", "labels.jsonl", "rows.jsonl", "--column", "text", "--json")
    assert [case["id"] for case in json.loads(result.stdout)["cases"]] == [0]
