import json
import pickle
import subprocess
import sys
import textwrap
from decimal import Decimal

import pytest
from pydantic import BaseModel

from axar import Agent, evaluate, extractor
from axar.errors import DefinitionError, InputError, LimitError, OutputError
from axar.evaluation import Mistake, aevaluate
from axar.middleware import Limits

pytestmark = pytest.mark.usefixtures("served")


class Line(BaseModel):
    name: str
    price: Decimal


class Bill(BaseModel):
    shop: str = ""
    total: Decimal = Decimal(0)
    lines: list[Line] = []


TEA = {"name": "Tea", "price": "2"}
BUN = {"name": "Bun", "price": "3"}
READER = extractor(Bill, reasks=0)
CASES = [
    (
        json.dumps({"shop": "ACME LTD", "total": 5, "lines": [BUN, TEA]}),
        Bill(shop="Acme Ltd.", total="5.00", lines=[TEA, BUN]),
    ),
    (json.dumps({"total": "90.0", "lines": [TEA, BUN]}), {"total": "9.00", "lines": [BUN]}),
    ("no answer", {"total": 1}),
]


def totals(right, shops=20):
    """Twenty answers. The total is right in the first `right`, and the shop in the first `shops`."""
    return [{"total": int(at < right), "shop": "A" if at < shops else "B"} for at in range(20)]


def scripted(server, answers):
    server.handler = lambda request: answers[int(request.body["messages"][-1]["content"])]
    return evaluate(READER, [(str(at), {"total": 1, "shop": "A"}) for at in range(len(answers))])


def test_accuracy_by_field_with_mistakes_failures_and_cost():
    report = evaluate(READER, iter(CASES))
    assert report.accuracy == 8 / 12
    assert {name: (field.right, field.total) for name, field in report.fields.items()} == {
        "shop": (1, 1),
        "total": (1, 3),
        "lines.*.name": (3, 4),
        "lines.*.price": (3, 4),
    }
    assert report.mistakes == [
        Mistake(1, "total", Decimal(9), Decimal(90)),
        Mistake(1, "lines.0.name", None, "Tea"),
        Mistake(1, "lines.0.price", None, Decimal(2)),
        Mistake(2, "total", Decimal(1), None),
    ]
    assert [(case.index, type(case.error)) for case in report.failures] == [(2, OutputError)]
    assert report.interval[0] < report.accuracy < report.interval[1]
    assert (report.usage.requests, report.usage.cost > 0, report.seconds > 0) == (3, True, True)
    assert pickle.loads(pickle.dumps(report)).fields == report.fields


def test_a_failed_case_is_wrong_also_where_nothing_was_expected():
    assert evaluate(extractor(int | None, reasks=0), [("no answer", None), ("null", None)]).accuracy == 0.5


async def test_an_agent_of_text_from_async_code():
    report = await aevaluate(Agent(), [("Oslo.", "oslo"), ("Bergen", "oslo")])
    assert report.mistakes == [Mistake(1, "value", "oslo", "Bergen")]


def test_files_are_read_and_one_that_is_missing_is_a_failed_case(tmp_path):
    (tmp_path / "a.txt").write_text("Oslo")
    report = evaluate(Agent(), [(tmp_path / "a.txt", "Oslo"), (tmp_path / "b.txt", "Oslo")])
    assert (report.accuracy, [case.index for case in report.failures]) == (0.5, [1])


def test_mistakes_in_the_call_show_before_any_request(served):
    with pytest.raises(InputError, match=r"evaluate: cases\[3\]: .*total"):
        evaluate(READER, [*CASES, ("text", {"total": "much"})])
    with pytest.raises(DefinitionError, match="evaluate: concurrency=0"):
        evaluate(READER, CASES, concurrency=0)
    assert not served.requests


def test_a_run_that_was_stopped_carries_on_and_corrected_labels_cost_nothing(served, tmp_path):
    cases = [(word, word) for word in "abcd"]
    with pytest.raises(LimitError):
        evaluate(Agent(), cases, concurrency=1, checkpoint=tmp_path / "e.db", limits=Limits(requests=2))
    report = evaluate(Agent(), cases, checkpoint=tmp_path / "e.db")
    assert (report.accuracy, report.usage.requests, report.spent.requests) == (1, 4, 2)
    assert evaluate(Agent(), [("a", "z"), *cases[1:]], checkpoint=tmp_path / "e.db").accuracy == 0.75
    assert len(served.requests) == 4


def test_the_table():
    lines = [" ".join(line.split()) for line in str(evaluate(READER, CASES)).splitlines()]
    assert lines[0].startswith("66.7% right: 8 of 12 values (95% interval ")
    assert "total 1 3 33.3% 6.1% to 79.2%" in lines
    assert "1 total 9.00 90.0" in lines
    assert lines[-1].startswith("2 OutputError: ")


def test_long_values_are_shown_where_they_differ():
    start = "a long way to go " * 5
    assert str(evaluate(Agent(), [(f"{start}left", f"{start}right")])).endswith("right  ...g way to go left")


def test_a_models_text_cannot_act_in_a_terminal_or_a_notebook():
    report = evaluate(Agent(), [("<b>\x1b[2J", "x")])
    assert "\\x1b[2J" in str(report)
    assert "&lt;b&gt;" in report._repr_html_()


def test_a_comparison_holds_the_fields_that_differ_by_more_than_chance(served):
    old, new = scripted(served, totals(8)), scripted(served, totals(18, shops=18))
    comparison = new.compare(old)
    assert list(comparison) == ["total"]
    difference = comparison["total"]
    assert (difference.this, difference.other, difference.better, difference.worse) == (0.9, 0.4, 10, 0)
    assert difference.p_value == pytest.approx(2 * 2 / 2**10)
    assert "shop" not in comparison and comparison.fields["shop"].worse == 2
    assert "better" in str(comparison).splitlines()[-1] and "worse" in old.compare(new)._repr_html_()
    assert not new.compare(new)


def test_a_difference_that_one_field_alone_would_show_may_be_chance_among_two(served):
    comparison = scripted(served, totals(20)).compare(scripted(served, totals(14)))
    assert (list(comparison), comparison.overall.significant) == ([], True)


@pytest.mark.parametrize("others", [[("a", "a")], [("a", "a"), ("c", "b")], [("a", "a"), ("b", "c")]])
def test_reports_of_different_cases_are_refused(others):
    with pytest.raises(InputError, match="same cases"):
        evaluate(Agent(), [("a", "a"), ("b", "b")]).compare(evaluate(Agent(), others))


def test_it_needs_no_extra():
    script = """
        import sys
        from axar import Agent, evaluate, using
        from axar.testing import ScriptedModel

        with using(model=ScriptedModel(["a"])):
            report = evaluate(Agent(), [("a", "a")])
        str(report), str(report.compare(report))
        assert not {"numpy", "scipy", "sklearn"} & sys.modules.keys()
        print(report.accuracy)
    """
    assert subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True).strip() == "1.0"
