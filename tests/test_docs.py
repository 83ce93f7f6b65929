"""Every Python block in the README and the manual runs.

A page's blocks share one namespace. A `<!-- test ... -->` comment holds set-up code; in it, `script(*replies)` makes
every model of the next block a `ScriptedModel`. A block with a `title` is also saved under that name, so that later
blocks can import it.
"""

import ast
import asyncio
import contextlib
import importlib
import inspect
import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

from axar import using
from axar._settings import EXAMPLE_MODEL
from axar.testing import ScriptedModel, call

ROOT = Path(__file__).parents[1]
SETUP = r"^ *<!-- test\n(?P<setup>.*?)^ *-->"
SHOWN = r'^ *```python(?: title="(?P<file>[^"]+)")?[^\n]*\n(?P<shown>.*?)^ *```'
BLOCK = re.compile(f"{SETUP}|{SHOWN}", re.M | re.S)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if "```python" in page.read_text()]


def execute(source, where, namespace):
    code = compile(textwrap.dedent(source), where, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    result = eval(code, namespace)
    if inspect.iscoroutine(result):
        asyncio.run(result)


def save_as_module(source, path, request):
    path.write_text(source)
    importlib.invalidate_caches()
    request.addfinalizer(lambda: sys.modules.pop(path.stem, None))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.setenv("AXAR_MODEL", EXAMPLE_MODEL)  # As the quick start tells its reader to.
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    scripts = []
    vars(module).update(call=call, monkeypatch=monkeypatch, fixture=request.getfixturevalue)
    vars(module).update(script=lambda *replies: scripts.append(ScriptedModel(replies)))
    text = page.read_text()
    for block in BLOCK.finditer(text):
        padding = "\n" * (text.count("\n", 0, block.start()) + 1)
        if block["setup"]:
            execute(padding + block["setup"], str(page), vars(module))
            continue
        if block["file"]:
            save_as_module(block["shown"], Path(block["file"]), request)
        scripted = scripts.pop() if scripts else None
        with using(model=scripted, nested=True) if scripted else contextlib.nullcontext():
            execute(padding + block["shown"], str(page), vars(module))
        if scripted:
            scripted.assert_done()
