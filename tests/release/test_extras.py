"""What is optional is loaded only when it is used, and says how to install it when it is missing."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from axar._extras import IN_DOCUMENTS, PACKAGES

ROOT = Path(__file__).parents[2]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
MCP = """
from axar.tools import McpServer

@toolset(McpServer(["no-such-server"]))
class Helper(Agent):
    pass

render_prompt(Helper())
"""
LIVE = """
import asyncio
from axar.live import connect

async def talk():
    async with connect(bind(Agent(), model="gemini:gemini-live", api_key="key", api_base="ws://127.0.0.1:1")):
        pass

asyncio.run(talk())
"""
# The module that each extra is known by, and something that a user does with it.
USES = {
    "local": ("mistralrs", "with using(model='local:some/model'): Agent().run('Hi')"),
    "pdf": ("pypdfium2", f"Document.load({str(ROOT / 'examples/documents/invoice.pdf')!r})"),
    "ocr": ("onnxruntime", f"Document.load({str(ROOT / 'examples/documents/receipt.jpg')!r})"),
    "docx": ("docx", "Document.from_bytes(b'PK', 'a.docx')"),
    "pptx": ("pptx", "Document.from_bytes(b'PK', 'a.pptx')"),
    "xlsx": ("openpyxl", "Document.from_bytes(b'PK', 'a.xlsx')"),
    "learn": ("sklearn", "learn(bind(Agent(), model='direct:m'), [])"),
    "postgres": ("psycopg", "from axar.stores import PostgresStore; PostgresStore('postgresql://localhost/none')"),
    "ray": ("ray", "with using(model='direct:m'): run_batch(Agent(), ['Hi'], engine='ray')"),
    "mcp": ("mcp", MCP),
    "serve": ("ag_ui.core", "from axar.serve import chat_app"),
    "live": ("websockets", LIVE),
    "otel": ("opentelemetry.trace", "from axar.middleware import Tracing; Tracing()"),
}
OPTIONAL = {
    *(module.partition(".")[0] for module, _ in USES.values()),
    *["PIL", "cv2", "huggingface_hub", "numpy", "pypdf", "rapidocr", "scipy", "starlette", "uvicorn"],
}
SLOW_TO_IMPORT = {"litellm", "openai", "jsonschema", "dateparser", "regress", "lxml", "jinja2", "click"}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)


def packages_loaded_by(code):
    done = python(f"{code}\nimport sys\nprint(*sys.modules)")
    assert done.returncode == 0, done.stderr
    return {module.partition(".")[0] for module in done.stdout.split()}


def test_errors_name_the_packages_that_the_extras_have():
    assert {**PACKAGES, "documents": [f"axar[{','.join(IN_DOCUMENTS)}]"]} == EXTRAS


@pytest.mark.parametrize("extra", PACKAGES)
def test_a_missing_extra_gives_the_command_that_installs_all_of_it(extra):
    module, use = USES[extra]
    error = python(f"import sys\nsys.modules[{module!r}] = None\nfrom axar import *\n{use}").stderr.splitlines()[-1]
    command = re.search(rf"axar\[{extra}\] is not installed .* Run: (.*?) \(or, ", error)
    assert command, error
    assert shlex.split(command[1]) == ["pip", "install", *EXTRAS[extra]]
    assert ("[documents]" in error) == (extra in IN_DOCUMENTS)


def test_importing_loads_nothing_optional_or_slow():
    loaded = packages_loaded_by("from axar import *; import axar.middleware, axar.stores, axar.tools")
    assert not loaded & {*OPTIONAL, *SLOW_TO_IMPORT, "aiohttp"}


def test_nor_does_a_plain_agent_that_runs(server):
    server.queue({"value": [3]})
    code = f"""
from axar import Agent, model

@model("direct:gpt-5.4-mini", **{server.settings})
class Counter(Agent[str, list[int]]):
    pass

assert Counter().run("How many?") == [3]
"""
    assert not packages_loaded_by(code) & {*OPTIONAL, *SLOW_TO_IMPORT}
