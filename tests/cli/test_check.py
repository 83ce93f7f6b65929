"""`axar check`, against a model on loopback that has one thing wrong at a time, and against real ones."""

import base64
import gzip
import io
import json
import os
import socket

import pytest
from click.testing import CliRunner
from PIL import Image

from axar.cli import main
from tests.support.server import KEY, Raw, Say, call, cut, error, html

ABILITIES = ["text", "stream", "typed output", "tools", "thinking", "image"]
ALL_OK = dict.fromkeys(ABILITIES, "ok")
ORDER = {"customer": "Maria", "quantity": 3, "delivery": "courier", "colours": ["red", "blue"]}
# What a request for each ability holds. Thinking comes before tools, whose words it may share.
SIGNS = {
    "text": "favourite flower?",
    "stream": "Count from",
    "typed output": "Maria orders",
    "thinking": "17 times",
    "tools": "Ada's locker",
    "image": "two colours",
}


def ability_of(request):
    return next(ability for ability, sign in SIGNS.items() if sign in request.text)


def able(request):
    """A model that can do everything, in any provider's dialect."""
    ability = ability_of(request)
    has_tools = "tools" in request.body or "toolConfig" in request.body
    if has_tools and "locker_code" in request.text and "The code is" not in request.text:
        return Say(calls=call("locker_code", owner="Ada"), thought="Look it up." if ability == "thinking" else "")
    if ability == "typed output" and has_tools:
        return call("final_answer", **ORDER)
    return {
        "text": "The marigold.",
        "stream": "One, two, three.",
        "typed output": ORDER,
        "tools": "It is 7391.",
        "thinking": Say("125,647", thought="Multiply."),
        "image": "Green and yellow.",
    }[ability]


def but(ability, reply, when=lambda request: True):
    """The able model, except for one reply."""
    return lambda request: reply if ability in (ability_of(request), "all") and when(request) else able(request)


def run(*arguments, **env):
    return CliRunner().invoke(main, ["check", *arguments], env=env, catch_exceptions=False)


def verdicts(result):
    lines = [line for line in result.stdout.splitlines() if line[:13].strip() in ABILITIES]
    return {line[:13].strip(): line[14:21].strip() for line in lines}


@pytest.fixture
def check(server, folder):
    def check(handler, *arguments, model="direct:gpt-5.4-mini", url=server.url):
        server.handler = handler
        options = ["--api-base", url, "--key-from", "MINE", "--set", "max_retries=0"]
        return run(model, *options, *arguments, MINE=KEY)

    return check


@pytest.mark.parametrize(
    "model",
    [
        "direct:gpt-5.4-mini",
        "direct:unlisted",
        "openai:gpt-5.4-mini",
        "openai:responses/gpt-5.4-mini",
        "azure:gpt-5.4-mini",
        "anthropic:claude-haiku-4-5",
        "anthropic:claude-sonnet-5-5",
        "gemini:gemini-3.8-flash",
    ],
)
def test_an_able_model_passes_and_its_traffic_is_saved_as_it_was_sent(check, server, folder, model):
    result = check(able, "--save", "bug.json", model=model)

    assert (verdicts(result), result.exit_code) == (ALL_OK, 0), result.output
    assert f"\n{len(server.requests)} requests, {15 * len(server.requests)} tokens, " in result.stdout
    text = (folder / "bug.json").read_text()
    saved = json.loads(text)
    assert KEY not in text and all(KEY in str(request.headers) for request in server.requests)
    assert {name: finding["verdict"] for name, finding in saved["findings"].items()} == ALL_OK
    assert [sent["request"]["body"] for sent in saved["traffic"]] == [request.body for request in server.requests]
    text_reply, streamed_reply = (sent["response"] for sent in saved["traffic"][:2])
    assert text_reply["status"] == 200 and "The marigold." in json.dumps(text_reply["body"])
    assert "data: " in streamed_reply["body"] and '"ree."' in streamed_reply["body"]


def test_what_is_asked(check, server):
    check(able, model="direct:unlisted")

    bodies = {ability_of(request): request.body for request in server.requests}
    assert {name: body["max_tokens"] for name, body in bodies.items()} == dict.fromkeys(ABILITIES, 200) | {
        "thinking": 2048
    }
    roles = [message["role"] for message in bodies["tools"]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    url = bodies["image"]["messages"][0]["content"][1]["image_url"]["url"]
    picture = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    assert {colour for _, colour in picture.getcolors()} == {(0, 160, 0), (255, 255, 0)}


def test_signed_thoughts_go_back_with_a_tools_result(check, server):
    check(able, model="anthropic:claude-haiku-4-5")
    *_, last = (request for request in server.requests if ability_of(request) == "thinking")
    assert last.body["thinking"]["type"] == "enabled"
    assert [block["type"] for block in last.body["messages"][1]["content"]] == ["thinking", "tool_use"]


def has(field):
    return lambda request: field in request.body


def has_system_prompt(request):
    return request.body["messages"][0]["role"] == "system"


def is_left_to_choose(request):
    return len(request.body["messages"]) == 2 and "tool_choice" not in request.body


def without_tools(request):
    if "tools" in request.body:
        return error(400, "This model does not support tools.")
    if ability_of(request) == "tools" and "The code is" not in request.text:
        return '<tool_call>{"name": "locker_code", "arguments": {"owner": "Ada"}}</tool_call>'
    return able(request)


OLD_LIMIT = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."


@pytest.mark.parametrize(
    ("handler", "ability", "advice"),
    [
        (but("all", error(400, "System role not supported"), has_system_prompt), "text", 'system_role="user"'),
        (but("text", "Roses.", has_system_prompt), "text", 'system_role="user"'),
        (but("all", error(400, OLD_LIMIT), has("max_tokens")), "text", '{"max_completion_tokens": N}'),
        (but("all", error(400, "'temperature' does not support 0"), has("temperature")), "text", "temperature=None"),
        (but("all", error(422, "Extra: stream_options"), has("stream_options")), "stream", '{"stream_options": None}'),
        (but("stream", cut("One, two, three.")), "stream", "require_finish_reason=False"),
        (but("typed output", "Maria wants pens.", has("response_format")), "typed output", '@output(mode="tool")'),
        (but("tools", "No idea.", is_left_to_choose), "tools", 'tool_choice="required"'),
        (without_tools, "tools", "@use(TextTools())"),
    ],
)
def test_a_fix_is_found_and_is_advised_once(check, handler, ability, advice):
    result = check(handler, model="direct:unlisted")
    assert (verdicts(result), result.exit_code) == (ALL_OK | {ability: "set"}, 1), result.output
    (line,) = [line for line in result.stdout.splitlines() if "works with" in line]
    assert advice in line


def test_two_fixes_add_up_and_the_advice_passes_the_check(check):
    def picky(request):
        if "stream_options" in request.body:
            return error(400, "Unknown field stream_options")
        return cut("One, two, three.") if request.streams else able(request)

    advice = '@model(..., extra={"stream_options": None}) and @model(..., require_finish_reason=False)'
    assert advice in check(picky).stdout
    again = check(picky, "--set", "extra.stream_options=null", "--set", "require_finish_reason=false")
    assert (verdicts(again), again.exit_code) == (ALL_OK, 0)


NO_IMAGES = error(500, "image input is not supported - hint: you may need to provide the mmproj")


@pytest.mark.parametrize(
    ("model", "ability", "reply", "verdict", "code"),
    [
        ("unlisted", "text", "Roses.", "weak", 3),
        ("unlisted", "typed output", ORDER | {"quantity": 4}, "weak", 3),
        ("unlisted", "typed output", "Maria wants pens.", "weak", 3),
        ("unlisted", "tools", "It is 1234.", "weak", 3),
        ("unlisted", "tools", call("locker_code", owner="Ada"), "weak", 3),
        ("unlisted", "image", "Red, green, blue and yellow.", "weak", 3),
        ("gpt-5.4-mini", "thinking", Say("42", thought="Hm."), "weak", 3),
        ("unlisted", "thinking", "125647", "lacks", 0),
        ("unlisted", "thinking", "<think>Multiply.</think>125647", "ok", 0),
        ("unlisted", "image", NO_IMAGES, "lacks", 0),
        ("unlisted", "image", "I cannot see images.", "lacks", 0),
        ("unlisted", "stream", error(400, "Streaming is not supported."), "lacks", 0),
        ("gpt-5.4-mini", "image", NO_IMAGES, "failed", 1),
        ("unlisted", "image", error(500, "The image worker crashed."), "failed", 1),
        ("unlisted", "typed output", error(503), "failed", 1),
        ("unlisted", "stream", error(400, "Bad stream_options"), "failed", 1),
        ("unlisted", "tools", error(429), "failed", 1),
        ("unlisted", "image", Say("No.", finish="refusal"), "failed", 1),
        ("gpt-5.4-mini", "tools", Say(thought="Hm.", finish="length"), "failed", 1),
    ],
)
def test_the_blame_falls_where_it_belongs(check, model, ability, reply, verdict, code):
    result = check(but(ability, reply), model=f"direct:{model}")
    assert (verdicts(result), result.exit_code) == (ALL_OK | {ability: verdict}, code), result.output
    assert "works with" not in result.stdout
    assert ("--save" in result.stderr) == (verdict == "failed")


def test_a_result_that_is_forgotten_in_the_second_turn_is_noticed(check):
    result = check(but("tools", "Which code?", lambda request: "that code again" in request.text))
    assert verdicts(result)["tools"] == "weak" and "second answer" in result.stdout


def test_a_model_that_thinks_unasked_is_given_room(check):
    thinker = but("all", Say(thought="Hm.", finish="length"), lambda request: request.body["max_tokens"] < 1000)
    result = check(thinker, model="direct:unlisted")
    assert verdicts(result) == ALL_OK
    assert "assume('direct:unlisted', reasoning=True)" in result.stdout


def test_spending_is_bounded(check, server):
    result = check(lambda request: Say("Hm.", usage=(10, 20_000)), model="direct:unlisted")
    assert (result.exit_code, len(server.requests)) == (2, 2)
    assert "limit of 30,000 tokens" in result.stderr


@pytest.mark.parametrize("model", ["direct:unlisted", "anthropic:claude-haiku-4-5"])
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (error(401, f"Incorrect API key: {KEY}"), ["HTTP 401", "--key-from"]),
        (error(404, "No such model"), ["No such model", "--api-base"]),
        (error(429, "insufficient_quota"), ["Add credit"]),
        (html(), ["--api-base"]),
    ],
)
def test_a_bad_key_or_model_stops_it_at_once(check, server, refused, model, reply, words):
    result = check(lambda request: reply, model=model)
    refused(result, *words)
    assert len(server.requests) == 1 and KEY not in result.output


@pytest.mark.parametrize("model", ["direct:unlisted", "openai:unlisted"])
def test_a_bad_address_stops_it_at_once(check, refused, folder, model):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}/v1"
        refused(check(able, "--save", "bug.json", model=model, url=url), "--api-base")
    (sent,) = json.loads((folder / "bug.json").read_text())["traffic"]
    assert (sent["request"]["url"], sent["response"]) == (f"{url}/chat/completions", None)


def test_mistakes_in_the_command_cost_nothing(check, server, refused):
    refused(check(able, "--save", "no/such/folder.json"), "no/such/folder.json")
    refused(check(able, model="openai:"), "provider:model")
    refused(run(), "MODEL")
    pasted = run("direct:unlisted", "--api-base", server.url, "--key-from", KEY)
    refused(pasted, "--key-from")
    assert KEY not in pasted.output and not server.requests


@pytest.mark.parametrize("model", ["direct:unlisted", "openai:unlisted"])
def test_no_secret_is_saved_wherever_it_stands(check, server, folder, model):
    def echo(request):
        body = json.dumps({"error": {"message": f"Bad key {KEY} at {request.path} with {dict(request.headers)}"}})
        headers = {"Set-Cookie": "session=cookie-secret", "X-Request-Id": KEY, "Content-Encoding": "gzip"}
        return Raw(gzip.compress(body.encode()), 401, headers)

    url = server.url.replace("//", "//ada:url-secret@") + "/v1?code=query-secret"
    result = check(echo, "--save", "bug.json", model=model, url=url)

    text = (folder / "bug.json").read_text()
    basic = server.requests[0].headers["Authorization"].split()[1]
    assert result.exit_code == 2 and "Bad key *** at /v1" in text
    assert not [secret for secret in (KEY, basic, "url-secret", "query-secret", "cookie-secret") if secret in text]


def test_a_models_words_cannot_steer_the_terminal(check):
    assert "\x1b" not in check(but("all", "\x1b[2J")).stdout


def assert_the_machinery_works(result):
    """A 360M model may be weak at anything, but nothing may fail."""
    found = verdicts(result)
    assert list(found) == ABILITIES and "failed" not in found.values(), result.output
    assert (found["stream"], found["typed output"], found["image"]) == ("ok", "ok", "lacks"), result.output
    print(result.stdout)


@pytest.mark.real_model
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("model", ["direct:smol", "openai:smol"])
def test_on_llama_cpp(folder, model):
    if not (url := os.environ.get("AXAR_TEST_LLAMA_URL")):
        pytest.skip("needs AXAR_TEST_LLAMA_URL")
    assert_the_machinery_works(run(model, "--api-base", url, "--set", "timeout=900", "--save", "bug.json"))
    traffic = json.loads((folder / "bug.json").read_text())["traffic"]
    assert "system_fingerprint" in traffic[0]["response"]["body"]
    assert "image input is not supported" in traffic[-1]["response"]["body"]["error"]["message"]


@pytest.mark.real_model
@pytest.mark.timeout(1800)
def test_on_a_local_model():
    assert_the_machinery_works(run("local:HuggingFaceTB/SmolLM2-360M-Instruct", "--set", "timeout=900"))
