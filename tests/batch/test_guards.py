"""A checkpoint never gives back a row that today's guards would refuse, and never pays again for one that passes."""

import shutil

import pytest

from axar import Agent, guard, run_batch, using
from axar.errors import GuardError
from axar.middleware import Middleware, SafetyGuard
from axar.testing import ScriptedModel
from tests.formats.jobs import SHORT, Clerk
from tests.formats.record import CHECKPOINT


class Short(Agent):
    @guard("input")
    def short(self, text):
        return len(text) < 9


def verdict(violation):
    return {"reason": "So it is.", "violation": violation}


def job(path, agent, inputs, *replies, middleware=()):
    model = ScriptedModel(replies)
    with using(*middleware, model=model):
        batch = run_batch(agent, inputs, checkpoint=path, concurrency=1)
    model.assert_done()
    return batch


def test_a_new_output_guard_checks_stored_rows_once(path):
    checked = []

    class Polite(Short):
        @guard("output")
        def polite(self, text):
            checked.append(text)
            return text != "No"

    job(path, Short(), ["a", "b"], "Yes", "No")
    batch = job(path, Polite(), ["a", "b"], "Sorry")
    assert [(row.output, row.reused) for row in batch] == [("Yes", True), ("Sorry", False)]
    assert job(path, Polite(), ["a", "b"]).reused == job(path, Short(), ["a", "b"]).reused == 2
    assert checked == ["Yes", "No", "Sorry"]


def test_a_new_input_guard_refuses_a_stored_row_and_nothing_is_lost(path):
    class Picky(Short):
        @guard("input")
        def only_a(self, text):
            return text == "a"

    job(path, Short(), ["a", "b"], "A", "B")
    first, second = job(path, Picky(), ["a", "b"])
    assert first.reused and isinstance(second.error, GuardError)
    assert [row.output for row in job(path, Short(), ["a", "b"])] == ["A", "B"]


@pytest.mark.parametrize("before", [{"strictness": "low", "stages": ["output"]}, {"stages": ["input"]}])
def test_a_stricter_judge_sees_the_stored_rows(path, before):
    def judging(**options):
        return [SafetyGuard("No advice.", **options)]

    first = [verdict("no"), "Fine", verdict("no"), "Risky"]
    if before["stages"] == ["output"]:
        first = ["Fine", verdict("no"), "Risky", verdict("likely")]
    job(path, Agent(), ["a", "b"], *first, middleware=judging(**before))

    replies = [verdict("no"), verdict("likely"), "Safe", verdict("no")]
    batch = job(path, Agent(), ["a", "b"], *replies, middleware=judging(stages=["output"]))
    assert [(row.output, row.reused) for row in batch] == [("Fine", True), ("Safe", False)]
    assert batch.spent.requests == 4
    assert job(path, Agent(), ["a", "b"], middleware=judging(strictness="low", stages=["output"])).reused == 2


def test_a_row_of_the_first_release_meets_a_new_guard(tmp_path):
    class Never(Agent):
        @guard("output")
        def polite(self, text):
            return False

    with using(model=Clerk()):
        (row,) = run_batch(Never(), [f"{SHORT}\n(guards)"], checkpoint=shutil.copy(CHECKPOINT, tmp_path))
    assert isinstance(row.error, GuardError)


def test_a_stricter_judge_is_never_given_what_a_redactor_hides(path):
    class Hide(Middleware, place="outermost"):
        async def run(self, run, next):
            if run.parent is None:
                run.input = "[hidden]"
            return await next(run)

    for strictness in ("low", "high"):
        model = ScriptedModel([verdict("no"), "Fine"])
        with using(Hide(), SafetyGuard("No advice.", strictness, stages=["input"]), model=model):
            assert run_batch(Agent(), ["secret"], checkpoint=path)[0].output == "Fine"
        assert "secret" not in repr(model.requests)
