import json
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from axar.cli import main

SCHEMA = """
from __future__ import annotations
from decimal import Decimal
from pydantic import BaseModel
from axar import Cited

class Receipt(BaseModel):
    company: Cited[str]
    total: Cited[Decimal]
"""


def read_receipt(request):
    """A model that reads "Company: total", and gets the total of Wrong wrong."""
    text = next(message["content"] for message in request.body["messages"] if message["role"] == "user")
    company, total = re.search(r"(\w[\w ]*): (-?[\d.]+)", text).groups()
    return json.dumps({"company": company, "total": "77.77" if company == "Wrong" else total})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder. What a command imports from it is forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(folder):
    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def axar(folder, server):
    def invoke(command, *arguments, input=None, model="direct:gpt-4o-mini"):
        options = ["--api-base", server.url] if command in ("run", "chat", "extract", "eval", "learn") else []
        return CliRunner().invoke(
            main, [command, *options, *arguments], input, {"AXAR_MODEL": model}, catch_exceptions=False
        )

    return invoke


@pytest.fixture
def extract(axar, server, write):
    server.handler = read_receipt
    write("receipt.py", SCHEMA)
    return lambda *arguments: axar("extract", "receipt.py:Receipt", *arguments)


@pytest.fixture
def refused():
    def check(result, *words):
        assert (result.exit_code, result.stdout) == (2, "")
        (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Skipped")]
        assert all(word in line for word in words), line

    return check
