import asyncio
import logging
import socket
import traceback

import pytest

from axar import using
from axar.errors import AuthError, DefinitionError, ModelError, RateLimitError
from axar.live import OutputTranscript, connect
from axar.live._events import BUFFER_BYTES
from tests.live.server import DONE, KEY, audio, calls, hears, says
from tests.live.test_session import Desk, Plain, shown, talk, until

GO_AWAY = {"goAway": {"timeLeft": "600s"}}


def handle(name):
    return {"sessionResumptionUpdate": {"newHandle": name, "resumable": True} if name else {}}


@pytest.fixture
def failing(caplog):
    async def fail(kind, why):
        caplog.set_level(logging.DEBUG)
        with pytest.raises(kind, match=why) as caught:
            await talk(Plain())
        error = caught.value
        assert type(error) is kind and error.__context__ is None and error.__cause__ is None
        assert KEY not in "".join(traceback.format_exception(error)) + repr(vars(error)) + caplog.text
        return error

    return fail


@pytest.mark.parametrize(
    ("code", "reason", "kind", "retryable"),
    [
        (1007, f"API key not valid: {KEY}", AuthError, False),
        (1008, "Method doesn't allow unregistered callers", AuthError, False),
        (1008, "models/x is not found for API version v1beta", ModelError, False),
        (1011, "You exceeded your current quota", RateLimitError, False),
        (1011, "Internal error", ModelError, True),
        (1000, "", ModelError, True),
    ],
)
async def test_a_refused_setup(live, failing, code, reason, kind, retryable):
    live.script(lambda peer: (peer.read(), peer.socket.close(code, reason)))
    assert (await failing(kind, f"refused the set-up .code {code}")).retryable is retryable


@pytest.mark.parametrize(
    ("status", "kind"), [(403, AuthError), (429, RateLimitError), (404, ModelError), (302, ModelError)]
)
async def test_a_refused_handshake_and_no_redirect_is_followed(live, failing, status, kind):
    def refuse(connection):
        live.refusal = None
        response = connection.respond(status, f"No entry for {KEY}")
        response.headers["Location"] = live.url
        return response

    live.refusal = refuse
    assert (await failing(kind, "No entry for")).status == status
    assert live.peers == []


@pytest.mark.parametrize(
    "frame",
    [
        f"not JSON {KEY}",
        b"\xff\xfe",
        "[]",
        {"serverContent": KEY},
        {"serverContent": {"modelTurn": {"parts": [{"inlineData": {"data": "!!"}}]}}},
        {"toolCall": {"functionCalls": [{"id": "1"}]}},
        {"usageMetadata": {"promptTokenCount": "many"}},
        {"goAway": {"timeLeft": "soon"}},
    ],
)
async def test_a_malformed_frame(live, failing, frame):
    live.script(lambda peer: (peer.accept(frame), peer.wait()))
    await failing(ModelError, "malformed frame")


async def test_an_error_frame(live, failing):
    live.play({"error": {"code": 401, "message": f"Who is {KEY}?"}})
    await failing(AuthError, r"Who is \*\*\*")


async def test_a_dropped_socket_keeps_the_transcript(live, failing):
    live.script(lambda peer: (peer.accept(hears("Hi"), says("Hel")), peer.socket.socket.shutdown(socket.SHUT_RDWR)))
    error = await failing(ModelError, "connection was lost.*connect again")
    assert error.retryable and [message.text for message in error.messages] == ["Hi", "Hel"]


async def test_a_sender_learns_of_the_failure(live):
    live.script(lambda peer: (peer.accept(), peer.read(), peer.socket.close(1011, "Overloaded")))
    async with connect(Plain()) as session:
        with pytest.raises(ModelError, match="Overloaded"):
            while True:
                await session.send_audio(bytes(3200))


async def test_no_server_or_a_silent_one(live, failing):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        with using(api_base=f"ws://127.0.0.1:{idle.getsockname()[1]}"):
            await failing(ModelError, "no session was opened")
    live.script(lambda peer: peer.wait())
    with using(timeout=0.2):
        await failing(ModelError, "timed out")


async def test_giving_up_on_a_connection_leaves_no_task(live):
    live.script(lambda peer: peer.wait())
    before, task = asyncio.all_tasks(), asyncio.create_task(talk(Plain()))
    await until(lambda: live.peers and live.peers[0].frames)
    task.cancel()
    await until(lambda: asyncio.all_tasks() == before)
    assert task.cancelled()


async def test_nothing_is_sent_without_a_usable_key_or_when_forbidden(live, failing, monkeypatch):
    with using(api_key=f"“{KEY}”"):
        await failing(AuthError, "stray characters")
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.delenv("GEMINI_API_BASE")
    await failing(AuthError, "GEMINI_API_KEY")
    monkeypatch.setenv("AXAR_FORBID_REQUESTS", "1")
    with using(api_base=live.url):
        await failing(DefinitionError, "forbidden")
    assert live.peers == []


@pytest.mark.parametrize(
    ("given", "start"), [("/v1beta", "/ws/"), ("/proxy/", "/proxy/ws/"), ("/a.BidiGenerateContent", "/a.")]
)
async def test_api_base_may_be_that_of_the_text_api(live, given, start):
    live.play()
    with using(api_base=live.url.replace("ws:", "http:") + given):
        await talk(Plain())
    assert live.peers[0].request.path.startswith(start) and live.peers[0].request.path.count("Bidi") == 1


async def test_go_away_waits_for_the_turn_and_its_tool_then_resumes(live):
    @live.script
    def _(peer):
        peer.accept()
        peer.read()
        peer.send(handle("old"), hears("Sum?"), handle(""), GO_AWAY, calls(("1", "add", {"a": 1, "b": 2})))
        peer.result()
        peer.send(says("Three."), DONE, handle("new"))
        peer.wait()

    live.script(lambda peer: (peer.accept(says("Back.")), peer.read()))
    async with connect(Desk(), history=["Hi", "Hello"]) as session:
        async for event in session:
            if event == OutputTranscript("Back."):
                await session.send_text("Good")
    first, second = live.peers
    assert first.setup["sessionResumption"] == {}
    assert second.setup == {**first.setup, "sessionResumption": {"handle": "new"}}
    assert second.frames[1]["clientContent"]["turns"] == [{"role": "user", "parts": [{"text": "Good"}]}]
    assert [text for _, text in shown(session)] == ["Hi", "Hello", "Sum?", "", "3", "Three.", "Back.", "Good"]
    assert session.warnings == []


@pytest.mark.parametrize("cut", [False, True])
async def test_go_away_in_mid_turn_resumes_when_time_is_up_and_warns(live, cut):
    @live.script
    def _(peer):
        peer.accept(handle("old"), says("Hel"), GO_AWAY if cut else {"goAway": {"timeLeft": "0.05s"}})
        peer.socket.close(1011, "Deadline expired") if cut else peer.wait()

    live.play(says("lo"), DONE)
    session, _ = await talk(Plain())
    assert live.peers[1].setup["sessionResumption"] == {"handle": "old"}
    assert shown(session) == [("assistant", "Hello")] and "may be lost" in session.warnings[0]


async def test_go_away_without_a_handle_starts_again_from_the_transcript(live):
    live.script(lambda peer: (peer.accept(hears("I am Al"), says("Hi Al"), DONE, GO_AWAY), peer.wait()))
    live.script(lambda peer: (peer.accept(), peer.read()))
    await talk(Plain())
    turns = live.peers[1].frames[1]["clientContent"]["turns"]
    assert [turn["parts"] for turn in turns] == [[{"text": "I am Al"}], [{"text": "Hi Al"}]]


async def test_audio_sent_while_resuming_goes_to_the_new_socket(live):
    live.script(lambda peer: (peer.accept(handle("h"), GO_AWAY), peer.wait()))
    live.script(lambda peer: (peer.accept(), peer.read()))
    async with connect(Plain()) as session:
        await until(lambda: len(live.peers) == 2)
        await session.send_audio(b"\0\0")
        assert [event async for event in session] == []
    assert live.peers[1].frames[1]["realtimeInput"]["audio"]["data"] == "AAA="


async def test_a_send_on_a_retired_socket_is_repeated_even_while_the_buffer_is_full(live):
    live.play(audio(bytes(BUFFER_BYTES)), handle("h"), GO_AWAY)
    live.script(lambda peer: (peer.accept(), peer.read()))
    async with connect(Plain()) as session:
        await until(lambda: session._link.socket.close_code)
        await session.send_audio(b"\0\0")
        assert [len(event.data) async for event in session] == [BUFFER_BYTES]
    assert live.peers[1].frames[1]["realtimeInput"]["audio"]["data"] == "AAA="
