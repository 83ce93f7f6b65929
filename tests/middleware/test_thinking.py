import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from axar import Agent, render_prompt, using
from axar.errors import OutputError, TruncatedError
from axar.events import Retrying, TextDelta, ThinkingDelta
from axar.messages import Text, Thought
from axar.middleware._thinking import _Splitter
from axar.testing import ScriptedModel
from tests.support.scripts import events_of, scripted, texts
from tests.support.server import Say, cut


class Note(BaseModel):
    title: str


class Noter(Agent[str, Note]):
    pass


@pytest.mark.parametrize(
    ("raw", "thinking", "thought", "answer"),
    [
        ("<think>2 and 2</think>4", None, "2 and 2", "4"),
        ("\n <think>a < b</think>\n\nYes", True, "a < b", "Yes"),
        ("<thinking>hm</thinking> Yes", True, "hm", "Yes"),
        ("<think>one </think>\n<think>two</think>Yes", True, "one two", "Yes"),
        ("<think></think>Yes", None, "", "Yes"),
        ("no opening tag</think>Yes", True, "no opening tag", "Yes"),
        ("</think>Yes", True, "", "Yes"),
        ("Sure. <think>hm</think>Yes", True, "Sure. hm", "Yes"),
        ("<think>hm</think>Write <think> and </think>.", True, "hm", "Write <think> and </think>."),
        ("Write <think> and </think>.", None, "", "Write <think> and </think>."),
        ("  It did not think <", True, "", "  It did not think <"),
        ("<thin", None, "", "<thin"),
    ],
)
def test_thoughts_are_their_own_parts_and_events(raw, thinking, thought, answer):
    with scripted(raw, thinking=thinking):
        events = events_of(Agent())
    result = events[-1].result
    assert result.output == texts(events, TextDelta) == answer
    assert texts(events, ThinkingDelta) == thought
    assert result.messages[-1].parts == ((Thought(thought), Text(answer)) if thought else (Text(answer),))
    assert (result.steps[0].raw_text, result.steps[0].text) == (raw, answer)


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "ink>", " ", "a", "{"])), st.booleans(), st.data())
def test_the_answer_does_not_depend_on_how_the_text_is_cut(words, asked, data):
    text = "".join(words)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))

    def answer(pieces):
        splitter = _Splitter(asked)
        deltas = [delta for piece in pieces for delta in splitter.feed(piece)] + list(splitter.finish())
        return "".join(delta.text for delta in deltas if delta.kind == "text")

    assert answer([text]) == answer([text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)])


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_draft_in_the_thoughts_never_reaches_a_typed_answer(drive, opening):
    with scripted(opening + 'maybe {"title": "DRAFT"}</think>{"title": "a </think> b"}', thinking=True) as script:
        result = drive(Noter(), "Go")
    assert result.output.title == "a </think> b"
    assert script.requests[0].output is None and "title" in script.requests[0].system


def test_a_tag_in_an_answer_that_has_no_thoughts_is_kept():
    with scripted('{"title": "</think>"}', thinking=True):
        assert Noter().run("Go").title == "</think>"


def test_thoughts_alone_are_no_answer():
    with scripted(*["<think>and on"] * 3), pytest.raises(OutputError, match="thoughts"):
        Agent().run("Go")


def test_thoughts_that_use_up_the_tokens_are_an_error(server):
    server.queue(Say("<think>and on", finish="length"))
    with using(model="direct:small", **server.settings), pytest.raises(TruncatedError):
        Agent().run("Go")


def test_each_effort_asks_in_other_words_and_none_adds_no_text():
    prompts = {}
    for effort in (None, False, "none", "minimal", "low", "medium", "high", "max"):
        with scripted(thinking=effort):
            prompts[effort] = render_prompt(Agent())
    assert prompts[None] == prompts[False] == prompts["none"] == ""
    assert len(set(prompts.values())) == 6


def test_a_reasoning_model_gets_the_effort_and_any_other_the_instruction(server):
    server.queue(Say("4", thought="sums"), "<think>sums</think>4")
    for name in ("direct:o3-mini", "direct:gpt-4o-mini"):
        with using(model=name, thinking="low", **server.settings):
            events = events_of(Agent())
        assert (texts(events, ThinkingDelta), events[-1].result.output) == ("sums", "4")
    native, inline = server.requests
    assert native.body["reasoning_effort"] == "low" and "<think>" not in native.text
    assert "reasoning_effort" not in inline.body and "<think>" in inline.text


def test_a_stream_that_breaks_in_a_thought_starts_afresh(server, monkeypatch):
    monkeypatch.setattr("axar.middleware._retries._FIRST_WAIT", 0)
    server.queue(cut("<think>half a th"), "Plain")
    with using(model="direct:small", **server.settings):
        events = events_of(Agent())
    assert any(isinstance(event, Retrying) for event in events)
    assert texts(events, TextDelta) == "Plain"


@pytest.mark.parametrize(("thinking", "warnings"), [(None, ["Repaired the answer: removed reasoning"]), (True, [])])
def test_unasked_thoughts_before_a_typed_answer_count_as_a_repair(thinking, warnings):
    class Solver(Agent[str, int]):
        pass

    with using(model=ScriptedModel(["<think>41?</think>42"]), thinking=thinking):
        result = Solver().run_detailed("Hi")
    assert (result.output, result.warnings) == (42, warnings)
