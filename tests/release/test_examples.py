"""The short examples run on any model through AXAR_MODEL, and with no key on the local one."""

import runpy
from pathlib import Path

import pytest

from tests.support.server import call

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


@pytest.mark.parametrize(
    ("name", "replies", "sent"),
    [
        ("hello", ["Paris."], "capital of France"),
        ("structured", [{"sentiment": "negative", "summary": "Paris."}], "Kettle"),
        ("dynamic_prompt", ["Paris."], "room 214"),
        ("bank", [call("balance"), {"reply": "Paris.", "block_card": False}], "123.45"),
    ],
)
def test_on_another_model(name, replies, sent, server, monkeypatch, capsys):
    monkeypatch.setenv("AXAR_MODEL", "direct:any")
    monkeypatch.setenv("OPENAI_BASE_URL", server.settings["api_base"])
    server.queue(*replies)
    run(name)
    assert "Paris." in capsys.readouterr().out
    assert sent in server.requests[-1].text


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("name", "printed"),
    [("hello", "Paris"), ("structured", "Verdict(sentiment="), ("dynamic_prompt", "214"), ("bank", "called balance(")],
)
def test_with_no_key(name, printed, capsys):
    run(name)
    assert printed in capsys.readouterr().out
