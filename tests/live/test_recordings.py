"""The five recorded sessions, replayed frame by frame."""

import base64
import json

import pytest
from pydantic.alias_generators import to_camel

from axar import Agent, system_prompt, tool, using
from axar.live import Audio, InputTranscript, OutputTranscript, ThinkingDelta, ToolStart, TurnComplete, connect
from tests.live.server import KEY
from tests.support.shared import rows


class Follower(Agent):
    @tool
    def queue_followup(self) -> str:
        return "armed"


class Recorder(Agent):
    @tool
    def record_reading(self, zqx_measurement: int, qbf_note: str | None = None) -> str:
        """Store the supplied sensor value."""
        return f"Recorded {zqx_measurement} ({qbf_note})."


SESSIONS = {
    "asap_enqueue_waits_for_response_boundary": (Follower, "user assistant tool assistant user assistant"),
    "audio_in_server_vad_turn": (Agent, "user assistant"),
    "message_history_seeding": (Agent, "user assistant user assistant"),
    "text_in_audio_out_turn": (Agent, "user assistant"),
    "tool_call_round": (Recorder, "user assistant tool assistant"),
}


def meaning(frame):
    """Protobuf's JSON allows both spellings of a name and both base64 alphabets."""
    ((kind, body),) = json.loads(json.dumps(frame)).items()
    if "audio" in body:
        body["audio"]["data"] = base64.urlsafe_b64decode(body["audio"]["data"])
    body.pop("sessionResumption", None)  # The recorded client did not ask to be able to resume.
    for declared in body.get("tools", [{}])[0].get("functionDeclarations", ()):
        for field in declared["parameters"]["properties"].values():
            assert "default" in field.pop("description", "default").lower()  # We tell the model of defaults.
    return to_camel(kind), body


@pytest.mark.parametrize("name", SESSIONS)
async def test_a_recorded_session(live, name):
    frames = next(row["frames"] for row in rows("live_sessions") if row["name"] == name)
    sent = [meaning(frame["data"]) for frame in frames if frame["direction"] == "sent"]
    received = [frame["data"] for frame in frames if frame["direction"] == "received"]

    @live.script
    def replay(peer):
        for frame in frames:
            peer.read() if frame["direction"] == "sent" else peer.send(frame["data"])

    base, roles = SESSIONS[name]
    prompt = sent[0][1].get("systemInstruction", {"parts": [{"text": ""}]})["parts"][0]["text"]
    agent = type("Recorded", (base,), {})
    agent = system_prompt(prompt)(agent) if prompt else agent
    contents = [body for kind, body in sent if kind == "clientContent"]
    history = [turn["parts"][0]["text"] for body in contents if not body["turnComplete"] for turn in body["turns"]]
    texts = [body["turns"][0]["parts"][0]["text"] for body in contents if body["turnComplete"]]
    events = []
    with using(api_base=live.url):
        async with connect(agent(), history=history) as session:
            for body in (body for kind, body in sent if kind == "realtimeInput"):
                await session.send_audio(body["audio"]["data"], rate=16000)
            if texts:
                await session.send_text(texts.pop(0))
            async for event in session:
                events.append(event)
                if isinstance(event, TurnComplete) and texts:
                    await session.send_text(texts.pop(0))

    peer = live.peers[0]
    assert [meaning(frame) for frame in peer.frames] == sent
    assert peer.request.headers["x-goog-api-key"] == KEY
    assert peer.request.path == "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"

    def of(kind):
        return [event for event in events if isinstance(event, kind)]

    content = [frame.get("serverContent", {}) for frame in received]
    parts = [part for item in content for part in item.get("modelTurn", {}).get("parts", ())]
    assert of(Audio) == [Audio(base64.b64decode(p["inlineData"]["data"]), 24000) for p in parts if "inlineData" in p]
    assert of(ThinkingDelta) == [ThinkingDelta(part["text"]) for part in parts if part.get("thought")]
    for kind, key in ((InputTranscript, "inputTranscription"), (OutputTranscript, "outputTranscription")):
        assert of(kind) == [kind(item[key]["text"]) for item in content if key in item]
    asked = [call for frame in received for call in frame.get("toolCall", {}).get("functionCalls", ())]
    assert [(event.call_id, event.name) for event in of(ToolStart)] == [(call["id"], call["name"]) for call in asked]
    usages = [frame["usageMetadata"] for frame in received if "usageMetadata" in frame]
    assert [(event.usage.input_tokens, event.usage.output_tokens) for event in of(TurnComplete)] == [
        (usage["promptTokenCount"], usage["responseTokenCount"] + usage.get("thoughtsTokenCount", 0))
        for usage in usages
    ]
    assert session.usage.input_tokens == sum(usage["promptTokenCount"] for usage in usages)
    assert [message.role for message in session.messages] == roles.split()
    assert session.warnings == []
    if name == "audio_in_server_vad_turn":
        assert [message.text for message in session.messages] == ["Hello, my name is Marcelo.", "Hello, Marcelo."]
        assert session.usage.cost == pytest.approx((1196 * 0.5 + 1 * 3 + 28 * 2 + 37 * 12) / 1e6)
