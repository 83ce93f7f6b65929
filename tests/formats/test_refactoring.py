"""Keys do not depend on how the code is written."""

import dataclasses
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import axar
from axar import Agent, run_batch, using
from axar._stored.settings import DECIDING, NEUTRAL
from axar.backends import Settings
from axar.middleware import Cache, Middleware
from axar.testing import ScriptedModel
from tests.formats import jobs
from tests.formats.record import CACHE, CHECKPOINT, run_job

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


def stockist(remark):
    """The first release left this remark out of the tool's description."""

    class Stockist(jobs.Stockist):
        def look(self, shelf: int, closely: bool = False) -> str:
            return jobs.Stockist.look(self, shelf)

        look.__doc__ = f"{inspect.getdoc(jobs.Stockist.look)}\n\nWarning:\n    {remark}"

    return Stockist


@pytest.mark.parametrize("kept_in", [CHECKPOINT, CACHE], ids=["checkpoint", "cache"])
def test_a_tool_that_is_now_described_more_fully_keeps_what_the_release_stored(tmp_path, monkeypatch, kept_in):
    def requests(agent, path):
        monkeypatch.setitem(jobs.JOBS, "tools", dataclasses.replace(jobs.JOBS["tools"], make=jobs.running(agent)))
        return run_job("tools", checkpoint=path)[1] if kept_in is CHECKPOINT else run_job("tools", Cache(path))[1]

    assert requests(stockist("Slow."), shutil.copy(kept_in, tmp_path)) == 0
    # From now on the remark is sent, so adding or changing it is a change.
    agents = [jobs.Stockist, stockist("Slow."), stockist("Fast."), stockist("Slow.")]
    assert [requests(agent, tmp_path / "new.db") for agent in agents] == [4, 4, 4, 0]


def test_the_fields_of_a_middleware_with_slots_count(tmp_path):
    def job(tenant, reply):
        kind = dataclasses.make_dataclass("Tenant", ["name"], bases=(Middleware,), slots=True)
        with using(kind(tenant), model=ScriptedModel([reply])):
            return run_batch(Agent(), ["Go"], checkpoint=tmp_path / "job")[0].output

    assert [job("Acme", "A"), job("Beta", "B"), job("Acme", "unused")] == ["A", "B", "A"]


def test_what_the_release_stored_for_a_middleware_with_slots_is_still_found(tmp_path, monkeypatch):
    """The release saw no text in one, so it gave it the key of the job whose `Replace` holds a list."""
    kind = dataclasses.make_dataclass("Replace", ["value"], bases=(Middleware,), slots=True)
    monkeypatch.setitem(jobs.JOBS, "own values", jobs.Job(jobs.running(Agent, kind("text"))))
    row, requests = run_job("own values", checkpoint=shutil.copy(CHECKPOINT, tmp_path))
    assert (row.reused, requests) == (True, 0)
