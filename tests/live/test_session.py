import asyncio
import base64
import threading
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from axar import Agent, Attachment, Conversation, guard, handoff, model, subagent, tool, toolset, use, using
from axar.errors import DefinitionError, InputError, LimitError, ModelError
from axar.live import Audio, Interrupted, OutputTranscript, RunWarning, ToolEnd, ToolStart, TurnComplete, connect
from axar.live._events import BUFFER_BYTES
from axar.messages import Message, ToolCall, ToolReturn
from axar.middleware import Approver, ConsoleTrace, Limits, Middleware, Tracing
from axar.testing import ScriptedModel
from axar.tools import ProviderTool, Tool, ToolContext, ToolResult
from tests.live.server import DONE, INTERRUPTED, audio, calls, hears, says
from tests.support.shop import ANTHROPIC, GEMINI, OPENAI, traffic

PICTURE = Attachment.from_bytes(b"png", "image/png")


class Plain(Agent):
    pass


class Desk(Agent):
    def __init__(self):
        self.log, self.release = [], threading.Event()

    @tool
    def add(self, a: int, b: int) -> int:
        return a + b

    @tool
    def slow(self) -> str:
        assert self.release.wait(20)
        return "finished"

    @tool
    async def hang(self, stubborn: bool = False) -> str:
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.log.append("stopped")
            if not stubborn:
                raise
        return "finished anyway"

    @tool
    def crash(self) -> str:
        raise KeyError("broken")

    @tool
    def look(self, context: ToolContext) -> ToolResult:
        return ToolResult(context.messages[0].text, attachments=[PICTURE])


async def talk(agent, **options):
    async with connect(agent, **options) as session:
        return session, [event async for event in session]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


def shown(session):
    return [(message.role, message.text) for message in session.messages]


async def test_setup_carries_the_voice_settings_and_provider_tools(live):
    @model(
        temperature=0, max_tokens=50, extra={"generationConfig": {"topK": 3}, "proactivity": {"proactiveAudio": True}}
    )
    @toolset(ProviderTool("web_search"))
    class Tuned(Agent):
        pass

    live.play()
    await talk(Tuned(), voice="Kore")
    setup = live.peers[0].setup
    assert setup["generationConfig"] == {
        "temperature": 0,
        "topK": 3,
        "maxOutputTokens": 50,
        "responseModalities": ["AUDIO"],
        "speechConfig": {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": "Kore"}}},
    }
    assert (setup["tools"], setup["proactivity"]) == ([{"googleSearch": {}}], {"proactiveAudio": True})


class Seat(BaseModel):
    row: int = Field(ge=1)
    side: Literal["left", "right"]


async def test_tool_schemas_take_googles_form_unless_it_would_lose_something(live):
    either = {"properties": {"n": {"type": ["string", "null"], "enum": ["a", None]}}}

    @toolset(Tool.from_schema("pick", "", either, print))
    class Booker(Agent):
        @tool
        def book(self, seats: list[Seat], best: Seat | None, code: int | str): ...

        @tool
        def tag(self, labels: dict[str, int]): ...

    live.play()
    await talk(Booker())
    declared = {item["name"]: item for item in live.peers[0].setup["tools"][0]["functionDeclarations"]}
    fields = {"row": {"type": "INTEGER", "minimum": 1}, "side": {"type": "STRING", "enum": ["left", "right"]}}
    seat = {"type": "OBJECT", "required": ["row", "side"], "properties": fields}
    assert declared["book"]["parameters"]["properties"] == {
        "seats": {"type": "ARRAY", "items": seat},
        "best": {**seat, "nullable": True},
        "code": {"anyOf": [{"type": "INTEGER"}, {"type": "STRING"}]},
    }
    picked = declared["pick"]["parameters"]["properties"]["n"]
    assert (picked["type"], picked["enum"], picked["nullable"]) == ("STRING", ["a"], True)
    assert declared["tag"]["parametersJsonSchema"]["properties"]["labels"]["additionalProperties"] == {
        "type": "integer"
    }


async def test_audio_is_sent_whole_in_small_frames_and_then_ended(live):
    @live.script
    def _(peer):
        peer.accept()
        while "audio" in peer.read()["realtimeInput"]:
            pass

    pcm = bytes(range(250)) * 1000
    async with connect(Plain()) as session:
        for bad, rate in [("text", 16000), (b"odd", 16000), (b"RIFF0000WAVEfmt ", 16000), (b"ok", 44.1), (b"ok", 0)]:
            with pytest.raises(InputError, match="send_audio"):
                await session.send_audio(bad, rate)
        with pytest.raises(InputError, match="send_text"):
            await session.send_text(" ")
        await session.send_audio(pcm, rate=44100)
        await session.end_turn()
        assert [event async for event in session] == []
        with pytest.raises(ModelError, match="closed"):
            await session.send_text("Still there?")
    *chunks, end = [frame["realtimeInput"] for frame in live.peers[0].frames[1:]]
    assert end == {"audioStreamEnd": True} and len(chunks) == 4 and session.messages == []
    assert b"".join(base64.b64decode(chunk["audio"]["data"]) for chunk in chunks) == pcm
    assert {chunk["audio"]["mimeType"] for chunk in chunks} == {"audio/pcm;rate=44100"}


async def test_newer_models_get_history_and_text_in_their_own_way(live):
    live.script(lambda peer: (peer.accept(), peer.read(), peer.read()))
    history = [
        Message.user("Add.", PICTURE),
        Message("assistant", (ToolCall("1", "add", '{"a": 1}'),)),
        Message("tool", (ToolReturn("1", "add", "3"),)),
    ]
    with using(model="gemini:gemini-3.1-flash-live-preview"):
        async with connect(Plain(), history=history) as session:
            await session.send_text("Thanks")
            await session.end_turn()
            assert [type(event) async for event in session] == [RunWarning]
    setup, seed, text = live.peers[0].frames
    assert setup["setup"]["historyConfig"] == {"initialHistoryInClientContent": True}
    assert seed["clientContent"]["turnComplete"] is True
    assert [(turn["role"], turn["parts"][0]["text"]) for turn in seed["clientContent"]["turns"]] == [
        ("user", "Add."),
        ("model", '[Called the tool add with {"a": 1}]'),
        ("user", '[The tool add gave "3"]'),
    ]
    assert text == {"realtimeInput": {"text": "Thanks"}} and session.messages[:3] == history


async def test_audio_flows_while_a_tool_runs_and_its_result_lands_beside_its_call(live):
    @live.script
    def _(peer):
        peer.accept(hears("Go"), calls(("1", "slow", {})), says("One moment."), audio(), DONE)
        assert peer.result() == {"id": "1", "name": "slow", "response": {"output": "finished"}}

    agent = Desk()
    async with connect(agent) as session:
        async for event in session:
            if isinstance(event, TurnComplete):
                assert session.messages[2].parts[0].status in ("unknown", "error")
                agent.release.set()
    assert shown(session) == [("user", "Go"), ("assistant", ""), ("tool", "finished"), ("assistant", "One moment.")]


async def test_bad_calls_get_errors_and_calls_without_ids_each_get_a_result(live):
    @live.script
    def _(peer):
        peer.accept(
            hears("Hi"), calls(("a", "add", {"a": "x"}), ("b", "nope", {}), ("", "look", None), ("", "look", {}))
        )
        results = sorted((item["id"], *item["response"].items()) for item in (peer.result() for _ in range(4)))
        assert results[:2] == [("", ("output", "Hi"))] * 2
        assert [(id, kind) for id, (kind, _) in results[2:]] == [("a", "error"), ("b", "error")]

    session, _ = await talk(Desk())
    assert len({call.id for call in session.messages[1].tool_calls}) == 4
    assert "attachments that look returned" in session.warnings[0]


@pytest.mark.parametrize(
    "stubborn, name", [(True, "direct:gpt-4o-mini"), (False, OPENAI), (False, ANTHROPIC), (False, GEMINI)]
)
async def test_a_cancelled_call_stops_alone_and_the_history_carries_on_in_text(live, server, stubborn, name):
    @live.script
    def _(peer):
        peer.accept(hears("Do both"), calls(("1", "hang", {"stubborn": stubborn}), ("2", "slow", {})))
        peer.read()
        peer.send(INTERRUPTED, {"toolCallCancellation": {"ids": ["1", "unknown"]}}, DONE)
        assert peer.result()["id"] == "2"

    agent = Desk()
    async with connect(agent) as session:
        async for event in session:
            if isinstance(event, ToolStart) and event.name == "slow":
                await session.send_text("Wait")
            elif isinstance(event, ToolEnd):
                agent.release.set()
    assert agent.log == ["stopped"]
    assert [message.parts[0].status for message in session.messages[2:4]] == ["ok" if stubborn else "unknown", "ok"]
    server.queue("Noted.")
    with using(model=name, **server.settings):
        assert await Conversation(Desk()).arun("And now?", history=session.messages) == "Noted."
    assert [message.role for message in session.messages] == ["user", "assistant", "tool", "tool", "user"]
    asked, answered = traffic(server.requests[0].body)
    assert asked == answered and len(asked) == 2


async def test_leaving_stops_running_tools(live):
    live.script(lambda peer: (peer.accept(calls(("1", "hang", {}))), peer.wait()))
    agent, before = Desk(), asyncio.all_tasks()
    async with connect(agent) as session:
        assert isinstance(await anext(session), ToolStart)
    assert agent.log == ["stopped"] and session.messages[-1].parts[0].status == "unknown"
    await until(lambda: asyncio.all_tasks() == before)


async def test_a_tools_own_error_ends_the_session_even_if_nobody_reads(live):
    live.script(lambda peer: (peer.accept(calls(("1", "crash", {}), ("2", "add", {"a": 1, "b": 1}))), peer.wait()))
    with pytest.raises(KeyError, match="broken"):
        async with connect(Desk()) as session:
            await until(session._task.done)
    assert [message.parts[0].status for message in session.messages[1:]] == ["error", "error"]


class Bank(Agent):
    @tool(approval=True)
    def pay(self, amount: int) -> str:
        return f"paid {amount}"


async def test_approvals_and_middleware_apply(live):
    class Doubling(Middleware):
        async def run(self, run, next):
            run.state[self] = 2
            return await next(run)

        async def tool(self, run, call, next):
            return (
                ToolResult((await next(run, call)).content * run.state[self])
                if call.id == "1"
                else await next(run, call)
            )

    with pytest.raises(DefinitionError, match="needs approval"):
        await talk(Bank())
    assert live.peers == []

    @live.script
    def _(peer):
        peer.accept(calls(("1", "pay", {"amount": 5})))
        assert peer.result()["response"] == {"output": "paid 5paid 5"}
        peer.send(calls(("2", "pay", {"amount": 500})))
        assert peer.result()["response"] == {"error": "The call was denied and did not run. Too much."}

    with using(Doubling(), Approver(lambda call: call.arguments["amount"] < 100 or "Too much.")):
        _, events = await talk(Bank())
    assert [event.result.status for event in events if isinstance(event, ToolEnd)] == ["ok", "denied"]


async def test_a_subagent_works_and_its_words_stay_out_of_the_events(live):
    @model(ScriptedModel(["Paris"]))
    class Expert(Agent):
        pass

    class Host(Agent):
        @subagent
        def ask(self):
            return Expert()

    live.script(lambda peer: (peer.accept(calls(("1", "ask", {"input": "Capital?"}))), peer.read()))
    session, events = await talk(Host())
    assert [type(event) for event in events] == [ToolStart, ToolEnd]
    assert session.messages[-1].text == "Paris" and session.usage.requests == 1


async def test_an_interruption_drops_unread_audio_and_orders_the_words(live):
    first = [hears("Tell"), says("Once"), hears(" more"), DONE]
    second = [hears("Again"), says("Twice"), audio(b"old!"), hears("Stop"), INTERRUPTED, DONE, hears(" now")]
    live.play(*first, *second, audio(b"new!", 16000), says("Fine."), {"somethingNew": 1}, DONE)
    async with connect(Plain()) as session:
        await until(session._task.done)
        events = [event async for event in session if isinstance(event, Audio | Interrupted)]
    assert events == [Interrupted(), Audio(b"new!", 16000)]
    assert [text for _, text in shown(session)] == ["Tell more", "Once", "Again", "Twice", "Stop now", "Fine."]


async def test_text_typed_during_a_reply_follows_it(live):
    live.script(lambda peer: (peer.accept(says("Well")), peer.read(), peer.send(says(", so"), INTERRUPTED, DONE)))
    async with connect(Plain()) as session:
        async for event in session:
            if event == OutputTranscript("Well"):
                await session.send_text("Enough")
    assert shown(session) == [("assistant", "Well, so"), ("user", "Enough")]


async def test_a_slow_reader_holds_the_server_back_and_loses_nothing(live):
    size, count = 2**18, 96
    live.play(*[audio(bytes(size))] * count)
    async with connect(Plain()) as session:
        await until(lambda: not session._inbox.has_room.is_set())
        peak = total = 0
        async for event in session:
            await asyncio.sleep(0.002)
            peak, total = max(peak, len(session._inbox.items) * size), total + len(event.data)
    assert total == size * count and peak <= BUFFER_BYTES


async def test_what_cannot_apply_is_refused_or_named(live):
    class Guarded(Agent):
        @guard("output")
        def polite(self, text): ...

    class Typed(Agent[str, int]):
        pass

    class Handing(Agent):
        @handoff
        def other(self) -> Plain: ...

    class Ending(Agent):
        @tool(final=True)
        def end(self) -> str: ...

    class Asking(Agent):
        @tool(external=True)
        def locate(self) -> str: ...

    for agent, why in [
        (Guarded(), "guard"),
        (Handing(), "other: is final or a handoff"),
        (Ending(), "end: is final or a handoff"),
        (Asking(), "locate: is external"),
        (Typed(), "typed output"),
        (Plain, "instance"),
        (Conversation(Plain()), "chat.agent"),
    ]:
        with pytest.raises(DefinitionError, match=why):
            await talk(agent)
    with (
        using(model="openai:gpt-4o-mini", api_base=live.url),
        pytest.raises(DefinitionError, match="not a Gemini Live"),
    ):
        await talk(Plain())
    assert live.peers == []

    class Redact(Middleware):
        async def model(self, run, request, next): ...

    live.play()
    with using(Redact(), stop="x", tool_choice="none"), pytest.warns(UserWarning, match="hook of Redact") as shown:
        session, events = await talk(Desk())
    assert shown[0].filename == __file__
    assert [event.message for event in events] == session.warnings
    assert session.warnings == [
        "The `model` hook of Redact is not called in a live session.",
        "A live session does not take stop, so it was left out.",
    ]
    assert "tools" not in live.peers[0].setup


@pytest.mark.parametrize(
    ("limits", "why"),
    [
        ({"tokens": 150}, "tokens"),
        ({"dollars": 0.0001}, "dollars"),
        ({"tool_calls": 0}, "tool_calls"),
        ({"seconds": 0.2}, "seconds"),
    ],
)
async def test_budgets_end_the_session(live, limits, why):
    @use(Limits(**limits))
    class Thrifty(Desk):
        pass

    turn = {**DONE, "usageMetadata": {"promptTokenCount": 50, "responseTokenCount": 50}}
    live.script(lambda peer: (peer.accept(turn, turn, calls(("1", "add", {"a": 1, "b": 1}))), peer.wait()))
    with pytest.raises(LimitError, match=why):
        await talk(Thrifty())


async def test_max_steps_counts_the_rounds_of_calls_in_one_turn(live):
    asks = [calls((str(id), "add", {"a": 1, "b": 1})) for id in range(5)]
    live.script(lambda peer: (peer.accept(*asks[:2], DONE, *asks[2:]), peer.wait()))
    with using(max_steps=2), pytest.raises(LimitError, match="2 steps") as caught:
        await talk(Desk())
    assert sum(message.role == "tool" for message in caught.value.messages) == 4


async def test_a_traced_session_is_one_span_around_its_calls(live):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    live.script(lambda peer: (peer.accept(calls(("1", "add", {"a": 1, "b": 1}))), peer.read()))
    with using(Tracing(provider), ConsoleTrace()):
        await talk(Desk())
    call, whole = spans.get_finished_spans()
    assert (call.name, whole.name) == ("execute_tool add", "invoke_agent Desk")
    assert call.parent.span_id == whole.context.span_id and whole.status.is_ok


def utterance_ends(**fields):
    return {"serverContent": {"turnComplete": True, **fields}}


STILL_BUSY = utterance_ends(interactionStatus="IN_PROGRESS")


@pytest.mark.parametrize(
    "ending",
    [
        [utterance_ends(interactionStatus="IDLE")],
        [utterance_ends(interactionStatus="REQUIRES_ACTION")],
        [utterance_ends(interactionStatus="INTERACTION_STATUS_UNSPECIFIED")],
        [STILL_BUSY, {"serverContent": {"interactionStatus": "IDLE"}}],
        [STILL_BUSY, {"interactionStatus": "IDLE"}],
        [DONE, {"interactionStatus": "IDLE"}],
    ],
)
async def test_a_turn_lasts_while_the_model_thinks_in_the_background(live, ending):
    @live.script
    def _(peer):
        peer.accept(hears("2 and 3?"), says("One moment."), STILL_BUSY | {"usageMetadata": {"responseTokenCount": 4}})
        peer.send(calls(("1", "add", {"a": 2, "b": 3})) | {"interactionStatus": "IN_PROGRESS"})
        peer.result()
        peer.send(says("Five.") | {"usageMetadata": {"responseTokenCount": 3}}, *ending)

    with using(model="gemini:gemini-3.8-live-extended-thinking"):
        session, events = await talk(Desk())

    (complete,) = [event for event in events if isinstance(event, TurnComplete)]
    assert events[-1] is complete and complete.usage.output_tokens == 7
    assert [text for _, text in shown(session)] == ["2 and 3?", "One moment.", "", "5", "Five."]
    declared = live.peers[0].setup["tools"][0]["functionDeclarations"]
    assert {function["behavior"] for function in declared} == {"NON_BLOCKING"}


async def test_speaking_between_calls_does_not_reset_the_step_limit(live):
    @live.script
    def _(peer):
        peer.accept(calls(("1", "add", {"a": 1, "b": 1})))
        peer.result()
        peer.send(says("Still looking."), STILL_BUSY, calls(("2", "add", {"a": 1, "b": 1})))

    with using(max_steps=1), pytest.raises(LimitError):
        await talk(Desk())


async def test_each_rejected_turn_gives_a_warning_before_it_completes(live):
    from google.genai.types import TurnCompleteReason

    harmless = ["TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT"]
    listed = [reason.value for reason in TurnCompleteReason if reason.value not in harmless]
    rejections = [*listed, "RESPONSE_REJECTED", "A_NEW_REASON"]
    live.play(*(utterance_ends(turnCompleteReason=reason) for reason in rejections + harmless))

    session, events = await talk(Plain())

    assert [type(event) for event in events] == [RunWarning, TurnComplete] * len(rejections) + [TurnComplete] * 2
    for number, (reason, warning) in enumerate(zip(rejections, session.warnings, strict=True), 1):
        assert f"turn {number} ({reason})" in warning
