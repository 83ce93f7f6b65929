import json
import math

import pytest
from pydantic import BaseModel

from axar import Agent, evaluate, guard, model, run_batch, tool, using
from axar.errors import DefinitionError, LimitError
from axar.evaluation import ToolUse
from axar.middleware import Limits
from axar.testing import ScriptedModel
from tests.support.server import call, error

pytestmark = pytest.mark.usefixtures("served")
CASES = [("a", "a"), ("bb", "c")]


class Adder(Agent):
    @tool
    def add(self, a: int, b: int) -> int:
        """Add two numbers."""
        return a + b


class Judge(Agent[str, bool]):
    pass


class Grade(BaseModel):
    reason: str
    score: int


def said(case):
    return bool(case.output)


def add_then_answer(request):
    last = request.body["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("add", a=1, b=2)


def echo_or_judge(request):
    text = request.body["messages"][-1]["content"]
    if not text.startswith("{"):
        return text
    case = json.loads(text)
    return {"value": case["output"] == case["expected"]}


def test_functions_sync_and_async():
    def short(case):
        return len(case.output) == 1

    async def length(case):
        return len(case.input + case.expected) if case.index else None

    report = evaluate(Agent(), CASES, [short, length, lambda case: 1, lambda case: {"score": 0, "reason": "No."}])
    assert [score.values for score in report.scores.values()] == [{0: 1, 1: 0}, {1: 3}, {0: 1, 1: 1}, {0: 0, 1: 0}]
    assert report.scores["<lambda>'"].reasons == {0: "No.", 1: "No."}
    assert "short 2 0 0.500 0.095 to 0.905" in " ".join(str(report).split())


def test_cases_without_labels_are_left_to_the_scorers():
    report = evaluate(Agent(), [("a", None)], {"said": lambda case: bool(case.output)})
    assert (report.scores["said"].mean, report.fields, math.isnan(report.accuracy)) == (1, {}, True)
    assert str(report).startswith("1 case, 0 failed")


def test_a_scorer_that_raises_loses_only_its_own_score():
    report = evaluate(Agent(), CASES, {"inverse": lambda case: 1 / case.index, "words": lambda case: "good"})
    assert report.accuracy == 0.5
    assert report.scores["inverse"].values == {1: 1}
    assert type(report.scores["inverse"].errors[0]) is ZeroDivisionError
    assert "gave 'good', which is not a score" in str(report)


def test_a_failed_case_scores_nothing(served):
    served.queue(error(400))
    assert evaluate(Agent(), CASES[:1], {"any": lambda case: True}).scores["any"].values == {0: 0}


def test_a_scorer_gets_a_file_as_its_document(tmp_path):
    (tmp_path / "a.txt").write_text("Oslo")
    report = evaluate(Agent(), [(tmp_path / "a.txt", "Oslo")], {"read": lambda case: case.input.text == "Oslo"})
    assert report.scores["read"].mean == 1


@pytest.mark.parametrize(("first", "requests"), [(evaluate, 2), (run_batch, 4)])
def test_tool_calls_are_seen_also_with_a_checkpoint(served, tmp_path, first, requests):
    served.handler = add_then_answer
    cases = [("1+2", "3")]
    first(Adder(), cases if first is evaluate else ["1+2"], checkpoint=tmp_path / "e.db")
    seen = []
    evaluate(Adder(), cases, [lambda case: seen.extend(case.tool_calls)], checkpoint=tmp_path / "e.db")
    assert seen == [ToolUse("add", {"a": 1, "b": 2}, "3", "ok")]
    assert len(served.requests) == requests


def test_the_rows_of_a_plain_batch_serve_an_agent_without_tools(served, tmp_path):
    run_batch(Agent(), ["a"], checkpoint=tmp_path / "e.db")
    assert evaluate(Agent(), CASES[:1], [said], checkpoint=tmp_path / "e.db").spent.requests == 0


async def ask_async(case):
    return await Judge().arun(json.dumps({"output": case.output, "expected": case.expected}))


def ask(case):
    return Judge().run(json.dumps({"output": case.output, "expected": case.expected}))


@pytest.mark.parametrize("judge", [Judge(), ask, ask_async])
def test_a_judge_is_paid_for_once(served, tmp_path, judge):
    served.handler = echo_or_judge
    for spent in (4, 0):
        report = evaluate(Agent(), CASES, {"judge": judge}, checkpoint=tmp_path / "e.db")
        assert (report.scores["judge"].values, report.spent.requests) == ({0: 1, 1: 0}, spent)
    assert len(served.requests) == 4


def test_a_judge_shares_the_budget(served):
    served.handler = echo_or_judge
    report = evaluate(Agent(), CASES, [Judge()], concurrency=1, limits=Limits(requests=3))
    assert (report.usage.requests, report.scores["Judge"].values) == (3, {0: 1})
    assert isinstance(report.scores["Judge"].errors[1], LimitError)


def test_a_judge_keeps_its_own_model_and_may_take_a_typed_case():
    class Shown(BaseModel):
        output: str

    own = ScriptedModel([Grade(reason="Fine.", score=4)])

    @model(own)
    class Grader(Agent[Shown, Grade]):
        pass

    with using(model=ScriptedModel(["b"])):
        score = evaluate(Agent(), CASES[:1], [Grader()]).scores["Grader"]
    assert (score.values, score.reasons) == ({0: 4}, {0: "Fine."})
    assert own.requests[0].messages[-1].text == '{"output":"b"}'


def test_the_agents_guards_do_not_see_scores():
    class Guarded(Agent):
        @guard("output")
        def is_text(self, answer):
            return isinstance(answer, str)

    assert evaluate(Guarded(), CASES, [said]).scores["said"].mean == 1


def test_scores_are_compared_too():
    cases = [(str(at), None) for at in range(8)]
    high, low = (evaluate(Agent(), cases, {"mark": lambda case, mark=mark: mark}) for mark in (0.9, 0.2))
    comparison = high.compare(low)
    assert (comparison.scores["mark"].better, comparison.scores["mark"].significant) == (8, True)
    assert "mark 0.900 0.200 8 0 0.008 better" in " ".join(str(comparison).split())


@pytest.mark.parametrize(
    ("scorers", "said"),
    [
        ([lambda expected, output: 1], "must take one argument"),
        ([Judge], "instance of an Agent"),
        ([Agent()], "gives no score"),
        (ask, "not a list"),
    ],
)
def test_what_cannot_score_is_refused_before_any_request(served, scorers, said):
    with pytest.raises(DefinitionError, match=said):
        evaluate(Agent(), CASES, scorers)
    assert not served.requests
