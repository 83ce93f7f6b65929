"""The example that goes round the loop of extract, review, learn and evaluate."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from axar import evaluate, using
from axar.middleware import Learned

pytest.importorskip("sklearn")

EXAMPLE = Path(__file__).parents[2] / "examples" / "learning_loop.py"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "build" / "learning_loop"


@pytest.fixture
def run(tmp_path):
    def run(*options, **environment):
        command = [sys.executable, EXAMPLE, *options]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def labels_in(file):
    return {label["id"]: label["output"] for label in map(json.loads, file.read_text().splitlines())}


def test_it_prints_what_it_measured_on_invoices_that_learning_never_saw(run, folder):
    printed = run()
    assert re.findall(r"^\$ axar (\w+)", printed, re.MULTILINE) == ["extract", "review", "learn", "eval", "eval"]
    assert printed.count("STAND-IN") == 2
    checked = labels_in(folder / "march.labels.jsonl")
    assert len(checked) == 50 and checked.items() <= labels_in(folder / "march.truth.jsonl").items()

    reader = runpy.run_path(str(folder / "invoice.py"))["reader"]
    april = [(folder / file, truth) for file, truth in labels_in(folder / "april.truth.jsonl").items()]
    before = evaluate(reader, april)
    with using(Learned.load(folder / "learned.json")):
        after = evaluate(reader, april)
    error = 1 - after.accepted.accuracy
    assert printed.splitlines()[-2:] == [
        f"Accuracy: {after.accuracy:.1%} of 400 values, against {before.accuracy:.1%} before.",
        f"Error rate: {error:.1%} of the {after.accepted.total} values that were accepted unseen, "
        "where at most 5% was promised.",
    ]
    assert before.accuracy + 0.1 < after.accuracy and error <= 0.05


def test_with_a_real_model_that_fails_on_some_invoices_and_invents_values_for_others(run, folder, server):
    def answer(request):
        text = [message["content"] for message in request.body["messages"] if "\n" in message["content"]][-1]
        if "Shipped" in text:
            return "I cannot read this."
        return {"supplier": "Nobody Ltd", "number": "0", "issued": "2001-01-01", "amount_due": 1}

    server.handler = answer
    printed = run("--model", "direct:any", "--invoices", "8", OPENAI_BASE_URL=server.settings["api_base"])
    assert "The model is a STAND-IN" not in printed and "Nobody Ltd ->" in printed
    assert any("Shipped" in (folder / file).read_text() for file in labels_in(folder / "march.labels.jsonl"))
    assert labels_in(folder / "march.labels.jsonl").items() <= labels_in(folder / "march.truth.jsonl").items()
    assert printed.endswith("no value was accepted unseen.\n")
