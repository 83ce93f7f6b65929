"""Extract, review, learn, and extract again."""

import csv
import json
import random
from pathlib import Path

from tests.support.papers import Fallible, contract

chance = random.Random(0)
PAPERS = [contract(chance, 1) for _ in range(60)]
ANSWERS = Fallible(PAPERS, 0.15).answers
SCHEMA = "tests.support.papers:Contract"


def check_against_the_truth(tab):
    """As a careful person does, with each value that the page leads to."""
    truth = PAPERS[int(Path(tab.result().id).stem)][1]
    is_drawn = tab.seen["stop"].is_drawn
    shown = tab.result().output
    for path in tab.texts("card", "//*[@data-turn]/@data-path"):
        (field,) = json.loads(path)
        right = str(truth.get(field) or "")
        if not is_drawn or right != str(shown[field] or ""):
            tab.type(right, field, is_exact=True)
    if is_drawn:
        tab.change("accept_all")


def test_corrections_become_a_promise_that_the_next_review_tests(axar, server, write, open_tab, labels):
    server.handler = lambda request: json.dumps(ANSWERS[request.body["messages"][-1]["content"]], default=str)
    for number, (text, _, _) in enumerate(PAPERS):
        write(f"in/{number}.txt", text)
    extract = ("extract", SCHEMA, "in", "-o", "out.csv", "--uncited", "flag")
    assert axar(*extract).exit_code == 0

    tab = open_tab()
    for _ in range(4):
        while tab.seen["stop"]:
            check_against_the_truth(tab)
            tab.look(move="open")
        tab.look(move="open", draws_more=True)
    drawn = [label for label in labels() if label["random"]]
    assert len(drawn) == 38
    assert "No rate promised" in tab.seen["progress"] and "not yet measured" not in tab.seen["progress"]

    learning = axar("learn", SCHEMA, "out.labels.jsonl", "-o", "learned.json", "--max-error", "0.1")
    assert "at most 10% of them are wrong" in learning.stdout
    assert axar(*extract, "--learned", "learned.json").exit_code == 0

    rows = {row["id"]: row for row in csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines(keepends=True))}
    assert all(rows[label["id"]]["supplier"] == label["output"]["supplier"] for label in drawn)
    tab = open_tab()
    assert "Promised: at most 10.0%" in tab.seen["progress"] and "not yet measured" in tab.seen["progress"]
    while tab.seen["stop"]:
        check_against_the_truth(tab)
        tab.look(move="open")
    assert "not yet measured" not in tab.seen["progress"] and "does not hold" not in tab.seen["progress"]
