import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.papers import Fallible, contract
from tests.support.server import stall

chance = random.Random(0)
PAPERS = [contract(chance, 1) for _ in range(40)]
ANSWERS = Fallible(PAPERS, 0.15).answers
SCHEMA = "tests.support.papers:Contract"


def answer(request):
    return json.dumps(ANSWERS[request.body["messages"][-1]["content"]], default=str)


def write_labels(name, numbers, **more):
    with open(name, "a") as file:
        for number in numbers:
            print(json.dumps({"id": f"in/{number}.txt", "output": PAPERS[number][1], **more}, default=str), file=file)
    return name


@pytest.fixture
def learn(axar, server, write):
    server.handler = answer
    for number, (text, _, _) in enumerate(PAPERS):
        write(f"in/{number}.txt", text)
    return lambda *arguments: axar("learn", SCHEMA, "labels.jsonl", "-o", "learned.json", *arguments)


def test_learning_extracting_and_measuring(learn, axar):
    write_labels("labels.jsonl", range(30))
    result = learn("--max-error", "0.1")
    assert result.exit_code == 0
    assert result.stdout.startswith("From your 30 labelled documents: accept ") and "<- the threshold" in result.stdout
    assert "holds the labelled documents' texts" in result.stderr

    new = [f"in/{number}.txt" for number in range(30, 40)]
    rows = [json.loads(line) for line in axar("extract", SCHEMA, *new, "--learned", "learned.json").stdout.splitlines()]
    threshold = json.loads(Path("learned.json").read_text())["threshold"]
    for row in rows:
        assert row["confidence"].keys() == {"supplier", "effective", "law", "cap", "kind"}
        assert row.get("doubtful", {}).keys() == {name for name, each in row["confidence"].items() if each < threshold}
    assert any("the second reader replaced" in warning for row in rows for warning in row["warnings"])

    write_labels("new.jsonl", range(30, 40))
    alone = json.loads(axar("eval", SCHEMA, "new.jsonl", "--json").stdout)
    result = axar("eval", SCHEMA, "new.jsonl", "--json", "--learned", "learned.json")
    taught = json.loads(result.stdout)
    assert taught["accuracy"] > alone["accuracy"] and "accepted" not in alone and result.stderr == ""
    assert taught["accepted"]["total"] == 50 - sum(len(row.get("doubtful", ())) for row in rows)

    own = axar("eval", SCHEMA, "labels.jsonl", "--learned", "learned.json")
    assert "accepted unseen, and of those" in own.stdout
    assert "was learned from 30 of these documents" in own.stderr


def test_labels_that_were_not_drawn_at_random_only_teach(learn, axar):
    write_labels("labels.jsonl", range(20), random=False)
    assert "0 documents drawn at random, and 20 chosen: nothing can be accepted" in learn().stdout
    write_labels("labels.jsonl", range(20, 23), random=True)
    assert "3 documents drawn at random, and 20 chosen: nothing can be accepted" in learn("--max-error", "0.1").stdout

    result = axar("eval", SCHEMA, "labels.jsonl", "--json", "--learned", "learned.json")
    assert "Not drawn at random: 20 of 23 labels" in result.stderr
    assert json.loads(result.stdout)["accepted"]["accuracy"] is None


def test_it_pays_again_only_for_requests_that_change(learn, server):
    def paid(*arguments):
        before = len(server.requests)
        assert learn(*arguments).exit_code == 0
        return [request.text for request in server.requests[before:]]

    write_labels("labels.jsonl", range(20))
    first = paid()
    assert (len(first), paid(), paid("--max-error", "0.2")) == (20, [], [])

    with open("labels.jsonl", "a") as file:
        print(json.dumps({"id": "in/20.txt", "output": {"law": PAPERS[20][1]["law"]}, "random": False}), file=file)
    assert len(paid()) == 1

    write_labels("labels.jsonl", [21])
    again = paid()
    assert 1 <= len(again) < 15 and set(again).isdisjoint(first)
    assert len(paid("--fresh")) == 22


def test_it_resumes_after_a_kill(learn, server):
    write_labels("labels.jsonl", range(10))
    server.handler = lambda request: answer(request) if len(server.requests) <= 6 else stall()
    arguments = ["learn", SCHEMA, "labels.jsonl", "-o", "learned.json", "--concurrency", "1"]
    arguments += ["-m", "direct:gpt-4o-mini", "--api-base", server.url]
    root = Path(__file__).parents[2]
    code = f"import sys; sys.path.insert(0, {str(root)!r}); from axar.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", code, *arguments]) as process:
        try:
            server.wait_for(lambda: len(server.requests) == 7, seconds=120)
        finally:
            process.send_signal(signal.SIGKILL)
    assert not Path("learned.json").exists()

    server.handler = answer
    assert learn().exit_code == 0
    assert len(server.requests) == 11
    resumed = Path("learned.json").read_text()
    learn("--fresh")
    assert Path("learned.json").read_text() == resumed


@pytest.mark.parametrize("command", [["extract", "in", "-o", "out.csv"], ["eval", "labels.jsonl"]], ids=lambda c: c[0])
def test_a_learned_file_that_cannot_be_used_stops_it_before_any_request(learn, axar, server, write, refused, command):
    write_labels("labels.jsonl", range(3))
    learn()
    server.requests.clear()
    written = Path("learned.json").read_text()
    name, *arguments = command

    def using(file, schema=SCHEMA):
        return axar(name, schema, *arguments, "--learned", file)

    refused(using("none.json"), "none.json", "cannot be read")
    refused(using("labels.jsonl"), "labels.jsonl", "is not a file that `learn` wrote")
    refused(using("learned.json.axar.db"), "is not a file that `learn` wrote")
    refused(using(write("cut.json", written[:-200])), "cut.json", "damaged")
    refused(using(write("odd.json", written.replace('"curve":[', '"curve":["a",'))), "odd.json", "damaged")
    write("longer.py", "from tests.support.papers import Contract\nclass Longer(Contract):\n    term: int = 0")
    refused(using("learned.json", "longer.py:Longer"), "for another type (term is new)", "Run learn again")
    assert not server.requests and not Path("out.csv").exists()


def test_bad_input_stops_it_before_any_request(learn, axar, server, write, refused):
    write_labels("labels.jsonl", range(3))
    refused(learn("--max-error", "2"), "--max-error", "0.02 for 2%")
    refused(axar("learn", SCHEMA, "labels.jsonl", "-o", "labels.jsonl"), "is not a file that `axar learn` wrote")
    refused(learn("--checkpoint", "learned.json"), "would overwrite")
    extract = ("extract", SCHEMA, "in", "--learned", "learned.json")
    refused(axar(*extract, "--report", "learned.json"), "would overwrite")
    table = write("texts.csv", "id,text,law\nfirst,Under Ohio law,Ohio\nsecond,under ohio law,Texas\n")
    refused(axar("learn", SCHEMA, table, "--column", "text", "-o", "a.json"), "(first)", "(second)", "different labels")
    write("in/1.txt", PAPERS[0][0])
    refused(learn(), "0.txt", "1.txt", "same text with different labels")
    assert not server.requests


def test_it_writes_over_no_other_file_of_axars(extract, axar, write, refused):
    for output in ("out.csv", "out.jsonl", "out.xlsx"):
        extract(write("a.txt", "Aldi: 4.10"), "-o", output)
    for name in ("out.csv", "out.jsonl", "out.xlsx", "out.csv.axar.db"):
        refused(axar("learn", "receipt.py:Receipt", "out.csv", "-o", name), "is not a file that `axar learn` wrote")
