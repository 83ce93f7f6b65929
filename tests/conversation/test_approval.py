import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from axar import Agent, Conversation, subagent, tool, toolset, use, using
from axar.errors import ApprovalRequired, ConflictError, DefinitionError, InputError, ModelError
from axar.messages import ToolCall
from axar.middleware import Approver, Chunked
from axar.testing import call
from axar.tools import Tool
from tests.support.shop import Desk, Shop, assert_paired, pause, script, statuses, texts


def test_another_object_resumes_and_siblings_do_not_run_again(store):
    shop = Shop()
    replies = [call("look", order=1), call("refund", order=2), call("refund", order=3)]
    first, second = pause(Conversation(shop, "a", store), replies)
    chat = Conversation(shop, "a", store)
    assert chat.pending == [first, second]
    assert (first.name, first.arguments, shop.ran) == ("refund", {"order": 2}, ["look 1"])
    with script("Done.") as model:
        assert chat.resume(approve=[first.id], deny={second.id: "Too old."}) == "Done."
    assert (shop.ran, shop.keys, chat.pending) == (["look 1", "refund 2"], [first.id], [])
    assert statuses(chat.messages) == ["ok", "ok", "denied"]
    assert model.requests[0].messages[-1].text.endswith("Too old.")


async def test_calls_can_be_decided_one_at_a_time():
    chat = Conversation(Shop())
    one, two, three = pause(chat, [call("refund", order=order) for order in (1, 2, 3)])
    with script("Done."):
        for decision, left in [
            ({}, [one, two, three]),
            ({"approve": two.id}, [one, three]),
            ({"deny": [one.id]}, [three]),
        ]:
            with pytest.raises(ApprovalRequired) as paused:
                await chat.aresume(**decision)
            assert paused.value.pending == chat.pending == left
        async with chat.astream_resume(approve=[three.id]) as stream:
            assert "".join([text async for text in stream]) == "Done."
    assert chat.agent.ran == ["refund 2", "refund 3"]
    assert statuses(chat.messages) == ["denied", "ok", "ok"]


def test_one_of_eight_racing_approvals_runs_the_tool(store):
    shop, barrier = Shop(), threading.Barrier(8)
    (waiting,) = pause(Conversation(shop, "a", store), call("refund", order=1))

    def approve(_):
        with using(model=model):
            barrier.wait()
            try:
                return Conversation(shop, "a", store).resume(approve=[waiting.id])
            except ConflictError:
                return "lost"

    with script("Done.") as model, ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(approve, range(8))) == ["Done."] + ["lost"] * 7
    assert shop.ran == ["refund 1"]


def test_an_approval_is_for_one_call_even_if_the_model_repeats_its_id():
    chat, same = Conversation(Shop()), ToolCall("call_0", "refund", '{"order": 1}')
    (old,) = pause(chat, same)
    with script(same), pytest.raises(ApprovalRequired):
        chat.resume(approve=[old.id])
    (new,) = chat.pending
    with script():
        with pytest.raises(ConflictError, match="already decided"):
            chat.resume(approve=[new.id, old.id])
        with pytest.raises(InputError, match="no call 'call_0'"):
            chat.resume(approve=[new.id, "call_0"])
    assert (chat.agent.ran, chat.pending) == (["refund 1"], [new])


def test_changing_a_pending_call_changes_nothing():
    chat = Conversation(Shop())
    (waiting,) = pause(chat, call("refund", order=1))
    waiting.arguments["order"] = chat.pending[0].arguments["order"] = 99
    assert chat.pending[0].arguments == {"order": 1}
    with script("Done."), chat.stream_resume(approve=[waiting.id]) as stream:
        assert stream.result.counts.tool_calls == 1
    assert chat.agent.ran == ["refund 1"]


def test_bad_decisions_are_refused():
    chat = Conversation(Shop())
    with script(), pytest.raises(ConflictError, match="no unfinished turn"):
        chat.resume()
    (waiting,) = pause(chat, call("refund", order=1))
    for wrong in ({"approve": [waiting]}, {"approve": True}, {"approve": [waiting.id], "deny": [waiting.id]}):
        with script(), pytest.raises(InputError, match="takes ids"):
            chat.resume(**wrong)
    assert chat.pending == [waiting]


def test_a_new_message_drops_pending_calls_and_the_same_one_does_not():
    chat = Conversation(Shop())
    (waiting,) = pause(chat, call("refund", order=1))
    assert pause(chat) == [waiting]
    with script(ModelError("down"), "All right.") as model:
        with pytest.raises(ModelError):
            chat.run("Never mind")
        assert chat.pending == [waiting]
        chat.run("Never mind")
        with pytest.raises(ConflictError):
            chat.resume(approve=[waiting.id])
    assert_paired(model.requests[1].messages)
    assert (statuses(chat.messages), chat.pending, chat.agent.ran) == (["denied"], [], [])


def test_a_failure_after_the_tool_is_resumed_without_it():
    chat = Conversation(Shop())
    (waiting,) = pause(chat, call("refund", order=1))
    with script(ModelError("down"), "Done."):
        with pytest.raises(ModelError):
            chat.resume(approve=[waiting.id])
        assert chat.resume() == "Done."
    assert chat.agent.ran == ["refund 1"]


def test_a_clone_cannot_run_a_pending_call():
    chat = Conversation(Shop())
    (waiting,) = pause(chat, call("refund", order=1))
    twin = chat.clone(chat.id)
    with script(), pytest.raises(InputError):
        twin.resume(approve=[waiting.id])
    assert (twin.pending, chat.pending) == ([], [waiting])


def test_an_approval_inside_a_subagent_resumes(store):
    desk = Desk()
    replies = call("clerk", input="Refund 1"), call("look", order=1), call("refund", order=1)
    (waiting,) = pause(Conversation(desk, "a", store), *replies)
    chat = Conversation(desk, "a", store)
    with script("Refunded.", "Done."):
        assert chat.resume(approve=[chat.pending[0].id]) == "Done."
        with pytest.raises(ConflictError, match="already decided"):
            chat.resume(approve=[waiting.id])
    assert (desk.shop.ran, chat.usage.requests) == (["look 1", "refund 1"], 5)
    assert texts(chat.messages) == ["Refund it", "clerk", "Refunded.", "Done."]


def test_an_approved_subagent_is_claimed_before_it_asks_the_model():
    class Careful(Agent):
        @subagent(approval=True)
        def clerk(self) -> Shop:
            """Ask the clerk."""
            pending_at_start.append(chat.pending)
            return Shop()

    chat, pending_at_start = Conversation(Careful()), []
    (waiting,) = pause(chat, call("clerk", input="Hi"))
    with script("Hello.", "Done."):
        chat.resume(approve=[waiting.id])
    assert pending_at_start == [[]]


def test_what_a_dropped_subagent_did_is_not_forgotten():
    chat = Conversation(Desk())
    pause(chat, call("clerk", input="Refund 1"), call("look", order=1), call("refund", order=1))
    chat.push("Never mind")
    assert "look gave: order 1 is late" in chat.messages[2].text
    assert "refund gave: The call was not run" in chat.messages[2].text
    assert chat.pending == []


async def large(amount):
    return amount > 100


@pytest.mark.parametrize(
    "rule",
    [
        lambda amount: amount > 100,
        lambda args: args["amount"] > 100,
        lambda **a: a["amount"] > 100,
        large,
        lambda self, amount, least=1: amount > self.limit,
    ],
)
def test_a_predicate_sees_the_validated_arguments(rule):
    class Payer(Agent):
        limit = 100

        @tool(approval=rule)
        def pay(self, to: str, amount: int = 500) -> str:
            """Pay."""
            return "paid"

    chat = Conversation(Payer())
    waiting = pause(chat, [call("pay", to="a", amount="5"), call("pay", to="b", amount=101), call("pay", to="c")])
    assert [c.arguments for c in waiting] == [{"to": "b", "amount": 101}, {"to": "c", "amount": 500}]
    assert chat.last.text == "paid"


def test_a_denied_call_stays_denied_where_the_tool_needs_no_approval():
    class Lax(Agent):
        @tool
        def refund(self, order: int) -> str:
            """Refund."""
            raise AssertionError

    chat = Conversation(Shop())
    (waiting,) = pause(chat, call("refund", order=1))
    with script("Sorry."):
        Conversation(Lax(), chat.id, chat.store).resume(deny={waiting.id: "No."})
    assert statuses(chat.messages) == ["denied"]


@pytest.mark.parametrize("verdict, ran", [(True, ["refund 1"]), (False, []), (None, []), ("Too much.", [])])
def test_an_approver_answers_in_process_for_subagents_too(verdict, ran):
    desk, seen = Desk(), []

    async def decide(pending):
        seen.append(pending.arguments)
        return verdict

    with script(call("clerk", input="x"), call("refund", order=1), "a", "b") as model, using(Approver(decide)):
        desk.run("Refund it")
    assert (desk.shop.ran, seen) == (ran, [{"order": 1}])
    assert ("Too much." in model.requests[2].messages[-1].text) == (verdict == "Too much.")


def test_approval_needs_someone_to_give_it():
    with script(), pytest.raises(DefinitionError, match="Conversation.*Approver"):
        Shop().run("Hi")
    with pytest.raises(DefinitionError, match="needs a function"):
        Approver(True)


def test_a_predicate_that_cannot_be_asked_lets_nothing_run():
    paid, schema = [], {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}}}

    def payer(rule):
        @toolset(Tool.from_schema("pay", "Pay.", schema, paid.append, approval=rule))
        class Payer(Agent):
            pass

        return Conversation(Payer())

    with script(call("pay", to="a", amount=1)), pytest.raises(DefinitionError, match=r"'amout'.*to, amount"):
        payer(lambda to, amout: False).run("Pay")
    assert len(pause(payer(lambda amount: amount > 100), call("pay", to="a"))) == 1
    assert paid == []


def mailer(rule, sent):
    class Mailer(Agent):
        @tool(approval=rule)
        def send(self, address: str, dry_run: bool = False) -> str:
            """Send."""
            sent.append(address)
            return "sent"

    return Conversation(Mailer())


@pytest.mark.parametrize(
    "rule", [lambda adress: adress == "all@shop.test", lambda adress: "all@" in adress, lambda dryrun: not dryrun]
)
def test_a_misspelt_parameter_does_not_let_a_call_through(rule):
    sent = []
    with (
        script(call("send", address="all@shop.test")),
        pytest.raises(DefinitionError, match="any of: address, dry_run"),
    ):
        mailer(rule, sent).run("Tell everyone.")
    assert sent == []


def test_the_dict_may_have_a_name_like_that_of_an_argument():
    sent = []
    chat = mailer(lambda addressed: "all@" in addressed["address"], sent)
    waiting = pause(chat, [call("send", address="ada@shop.test"), call("send", address="all@shop.test")])
    assert (sent, len(waiting)) == (["ada@shop.test"], 1)


def test_a_text_in_chunks_needs_an_approver():
    @use(Chunked(max_tokens=100, overlap=0, concurrency=1))
    class Reader(Agent[str, list[int]]):
        @tool(approval=True)
        def refund(self, order: int) -> str:
            """Refund."""
            paid.append(order)
            return "paid"

    chat, paid = Conversation(Reader()), []
    with script(), pytest.raises(DefinitionError, match=r"in chunks.*Approver"):
        chat.run("word " * 100)
    with (
        script(call("refund", order=1), [1], call("refund", order=2), [2]),
        using(Approver(lambda c: c.arguments["order"] == 2)),
    ):
        assert chat.run("word " * 100) == [1, 2]
    assert (paid, [message.role for message in chat.messages]) == ([2], ["user", "assistant"])
    (waiting,) = pause(chat, call("refund", order=3), text="One chunk")
    with script([3]):
        assert chat.resume(approve=[waiting.id]) == [3]
