"""A second kind of pause needs no change to the loop, the stores or subagents."""

import pytest

from axar import Agent, Conversation, subagent, tool, use
from axar._runtime import pauses
from axar._runtime.run import track_of
from axar.conversation import _conversation
from axar.conversation._answers import Given
from axar.errors import ApprovalRequired, AxarError, Paused
from axar.messages import PendingCall
from axar.middleware import Middleware
from axar.testing import call
from axar.tools import ToolResult
from tests.support.scripts import scripted

QUESTION = pauses.Pause(
    "question", Paused, "Answer it.", lambda answer: False, lambda answer: ("error", "Nobody answered.")
)


class AskTheUser(Middleware):
    async def tool(self, run, call, next):
        if call.name != "locate":
            return await next(run, call)
        transcript = track_of(run).transcript
        if answer := QUESTION.answer_to(transcript, call.key):
            return ToolResult(answer["result"])
        raise QUESTION.wait(transcript, PendingCall(call.key, call.name, call.arguments, QUESTION.name))


@use(AskTheUser())
class Courier(Agent):
    @tool
    def locate(self) -> str:
        raise AssertionError("Only the user can answer this.")


class Desk(Agent):
    @subagent
    def courier(self) -> Courier:
        return Courier()

    @tool(approval=True)
    def pay(self) -> str:
        return "Paid."


@pytest.fixture
def paused(monkeypatch, store):
    monkeypatch.setattr(pauses, "KINDS", [*pauses.KINDS, QUESTION])
    with scripted([call("courier", input="Go"), call("pay")], call("locate")), pytest.raises(Paused) as caught:
        Conversation(Desk(), "a", store).run("Send it.")
    assert not isinstance(caught.value, ApprovalRequired)
    assert "question of locate. Answer it. It also waits for approval of pay." in str(caught.value)
    chat = Conversation(Desk(), "a", store)
    assert chat.pending == caught.value.pending
    return chat


def test_two_kinds_wait_together_and_each_takes_its_own_answer(paused, monkeypatch):
    question, approval = paused.pending
    assert (question.kind, approval.kind) == ("question", "approval")
    with scripted(), pytest.raises(AxarError, match="`pending`"):
        paused.resume(approve=[question.id])
    with scripted(), pytest.raises(Paused):
        paused.resume(approve=[approval.id])

    monkeypatch.setattr(_conversation, "read_answers", lambda *_: [Given(question.id, QUESTION, {"result": "Oslo"})])
    with scripted("It goes to Oslo.", "Done.") as script:
        assert paused.resume() == "Done."
    assert script.requests[0].messages[-1].text == "Oslo"


def test_a_new_message_closes_each_kind_in_its_own_words(paused):
    with scripted("Fine."):
        paused.run("Never mind.")
    results = [message.text for message in paused.messages if message.role == "tool"]
    assert results[0].endswith("locate gave: Nobody answered.")
    assert "before anyone approved it" in results[1]
