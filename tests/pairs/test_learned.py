"""A `Learned` with the features that came before it. Chunks, scans, checkpoints and Ray are in tests/learning."""

from decimal import Decimal

import pytest
from pydantic import BaseModel, computed_field

from axar import Agent, Cited, Conversation, Retry, extractor, guard, handoff, learn, model, tool, use, using
from axar.errors import ApprovalRequired, ModelError
from axar.middleware import Cache, Chunked, Fallback
from axar.testing import ScriptedModel, call

pytest.importorskip("sklearn")


class Slip(BaseModel):
    total: Decimal


class CitedSlip(BaseModel):
    total: Cited[Decimal]


class Spare(ScriptedModel):
    pass


def slip(number):
    return f"Shop {number}\nTotal {number}.50\nCash {number + 9}.00"


def total(number):
    return {"total": f"{number}.50"}


def cash(number):
    return {"total": f"{number + 9}.00"}


NUMBERS = range(10, 30)
TEXT = slip(40)
REPLACED = 'total: the second reader replaced "49.00" with "40.50".'


def learned_from(answers, output=Slip):
    reader = extractor(output, ScriptedModel(answers))
    return learn(reader, [(slip(number), total(number)) for number in NUMBERS], 0.2, concurrency=1)


@pytest.fixture(scope="module")
def learned():
    """Its model takes the cash for the total every second time."""
    return learned_from([cash(number) if number % 2 else total(number) for number in NUMBERS])


def assert_replaced(result):
    assert (result.output.total, result.warnings, result.doubtful) == (Decimal("40.50"), [REPLACED], {})
    assert result.confidence["total"] > 0.8


def test_a_cached_reply_is_checked_like_a_new_one(learned, tmp_path):
    reader = extractor(CitedSlip, ScriptedModel([cash(40)]))
    with using(learned, Cache(tmp_path / "replies.db")):
        first, second = reader.run_detailed(TEXT), reader.run_detailed(TEXT)
    assert_replaced(second)
    assert second.steps[0].cached and second.confidence == first.confidence


def test_a_stream_ends_with_the_checked_answer(learned, drive):
    with using(learned):
        assert_replaced(drive(extractor(CitedSlip, ScriptedModel([cash(40)])), TEXT))


@pytest.mark.parametrize("chunked", [False, Chunked(max_tokens=150, concurrency=1)])
def test_an_answer_from_a_fallback_model_is_warned_of(learned, chunked):
    scripted = ScriptedModel([ModelError("Down.", retryable=True)])
    spare = Spare([total(40)] * 9)
    with using(learned, Fallback(spare)):
        result = extractor(Slip, scripted, max_retries=0, chunked=chunked).run_detailed(TEXT + "\nThank you." * 80)
    assert (len(spare.requests) > 1) == bool(chunked)
    assert "Learned was measured with ScriptedModel, and not Spare" in result.warnings[-1]


def test_after_a_handoff_only_the_model_that_answers_counts(learned):
    @use(learned)
    @model(ScriptedModel([cash(40)]))
    class Reader(Agent[str, Slip]):
        pass

    @model(Spare([call("read")]))
    class Desk(Agent[str, Slip]):
        @handoff
        def read(self) -> Reader:
            """Have it read."""
            return Reader()

    assert_replaced(Desk().run_detailed(TEXT))


def test_each_turn_of_a_conversation_has_its_own_examples_and_none_is_stored(learned):
    scripted = ScriptedModel([total(41), cash(40)])
    chat = Conversation(extractor(CitedSlip, scripted))
    with using(learned):
        chat.run(slip(41))
        assert_replaced(chat.run_detailed(TEXT))
    sent = [message.text for message in scripted.requests[1].messages]
    assert (len(sent), sent[0], sent[-1]) == (9, slip(41), TEXT)
    assert len(chat.messages) == 4


@pytest.mark.parametrize("output", [Slip, CitedSlip])
def test_a_turn_that_was_paused_is_still_checked(learned, output):
    class Reader(Agent[str, output]):
        @tool(approval=True)
        def look_up(self) -> str:
            """Look the shop up."""
            return "It exists."

    scripted = ScriptedModel([call("look_up"), cash(40)])
    with using(learned, model=scripted):
        chat = Conversation(Reader())
        with pytest.raises(ApprovalRequired):
            chat.run(TEXT)
        assert chat.resume(approve=[chat.pending[0].id]).total == Decimal("40.50")
    before, after = ([message.text for message in request.messages] for request in scripted.requests)
    assert after[:7] == before


def test_the_doubts_about_an_answer_that_a_guard_sent_back_go_with_it():
    class Reader(Agent[str, Slip]):
        @guard("output")
        def has_cents(self, answer):
            if answer.total % 1 == 0:
                raise Retry("That is the cash.")
            return True

    never_wrong = learned_from(list(map(total, NUMBERS)))
    with using(never_wrong, model=ScriptedModel([cash(40), total(40)])):
        assert Reader().run_detailed(TEXT).doubtful == {}
    with using(never_wrong):
        assert "total" in extractor(Slip, ScriptedModel([cash(40)])).run_detailed(TEXT).doubtful


def test_a_computed_field_follows_a_replaced_value_and_is_not_doubted(learned):
    class Taxed(CitedSlip):
        @computed_field
        @property
        def tax(self) -> Decimal:
            return self.total / 10

    with using(learned):
        result = extractor(Taxed, ScriptedModel([cash(40)])).run_detailed(TEXT)
    assert_replaced(result)
    assert result.output.tax == Decimal("4.05")


def test_a_key_that_the_model_leaves_out_is_a_value_like_any_other():
    schema = {"type": "object", "properties": {"shop": {"type": "string"}, "total": {"type": "number"}}}
    answers = [{"shop": "Shop"} if number % 2 else {"shop": "Shop", "total": number + 0.5} for number in NUMBERS]
    learned = learned_from(answers, schema)
    assert learned._knowledge.forecast.fields["total"][:3] == (20, 10, 20)
    with using(learned):
        assert extractor(schema, ScriptedModel([{"shop": "Shop"}])).run(TEXT) == {"shop": "Shop", "total": 40.5}
