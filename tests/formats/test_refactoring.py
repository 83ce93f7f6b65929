"""Keys do not depend on how the code is written."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import axar
from axar import Agent, run_batch, tool, using
from axar._stored.settings import DECIDING, NEUTRAL
from axar.backends import Settings
from axar.middleware import Cache, Middleware
from axar.testing import ScriptedModel, call

ROOT = Path(__file__).parents[2]
PRIVATE_NAMES = "Extraction MethodGuards Review Verdict Case SafetyJudge Summariser Policy _JudgeOptions _axar_policy"
NEW_OPTIONS = {
    "extraction/_chunking/middleware.py": ("    concurrency: int = 4\n", '    splitter: str = "lines"\n'),
    "middleware/_reflect.py": ("    passes: int = 1\n", "    patience: int = 3\n"),
    "messages.py": ("    arguments: str\n", '    origin: str = "model"\n'),
    "_settings.py": ("    max_steps: int = 24\n", '    region: str = "eu"\n'),
}


def test_renaming_private_classes_and_adding_options_changes_no_key(tmp_path):
    package = shutil.copytree(Path(axar.__file__).parent, tmp_path / "axar", ignore=shutil.ignore_patterns("*.pyc"))
    names = re.compile(rf"(?<![\"\w])({PRIVATE_NAMES.replace(' ', '|')})\b")
    renamed = set()
    for file in package.rglob("*.py"):
        source = file.read_text()
        renamed.update(names.findall(source))
        source = names.sub(r"\1Renamed", source)
        if change := NEW_OPTIONS.get(file.relative_to(package).as_posix()):
            line, new_line = change
            assert line in source
            source = source.replace(line, line + new_line, 1)
        file.write_text(source)
    assert renamed == set(PRIVATE_NAMES.split())
    shutil.copytree(ROOT / "tests" / "formats", tmp_path / "tests" / "formats")

    check = "import axar.middleware as m, pytest; assert m.Chunked().splitter; exit(pytest.main(['-q', 'tests/formats/test_golden.py']))"  # noqa: E501
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", check], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_setting_is_known_to_decide_or_not():
    assert {field.name for field in dataclasses.fields(Settings)} == {*DECIDING, *NEUTRAL}
    assert all(getattr(Settings(), name) == usual for name, usual in DECIDING.items())


def looker(doc):
    def look(self, shelf: int) -> str:
        return "Jars."

    look.__doc__ = doc
    return type("Looker", (Agent,), {"look": tool(look)})()


@pytest.mark.parametrize("kept_in", ["checkpoint", "cache"])
def test_a_tool_that_is_now_described_more_fully_keeps_its_stored_work(tmp_path, kept_in):
    """The first release sent these two docstrings as the same description."""
    arguments = "Look.\n\nArgs:\n    shelf: Which one.\n"

    def job(doc, *replies):
        model = ScriptedModel(replies)
        with using(*[Cache(tmp_path / "cache.db")] * (kept_in == "cache"), model=model):
            (row,) = run_batch(looker(doc), ["Go"], checkpoint=tmp_path / "job" if kept_in == "checkpoint" else None)
        return row.output, model.requests

    job(arguments, call("look", shelf=1), "Old.")
    assert job(f"{arguments}\nWarning:\n    Slow.") == ("Old.", [])

    output, requests = job(f"Peek. {arguments}\nWarning:\n    Slow.", "New.")
    assert (output, "Slow." in requests[0].tools[0].description) == ("New.", True)
    assert job(f"Peek. {arguments}\nWarning:\n    Fast.", "Newer.")[0] == "Newer."


def test_the_fields_of_a_middleware_with_slots_count(tmp_path):
    def job(tenant, reply, slots=True):
        kind = dataclasses.make_dataclass("Tenant", ["name"], bases=(Middleware,), slots=slots)
        with using(kind(tenant), model=ScriptedModel([reply])):
            return run_batch(Agent(), ["Go"], checkpoint=tmp_path / "job")[0].output

    assert [job("Acme", "A"), job("Beta", "B"), job("Acme", "unused")] == ["A", "B", "A"]
    # The first release saw no text in such a middleware, as none is seen in one that holds a number.
    assert [job(1, "Old", slots=False), job("Gamma", "unused")] == ["Old", "Old"]
