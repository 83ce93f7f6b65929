"""Cache entries of revision 2 still hit, and others can be added beside them. Never write the samples anew."""

import json
import shutil
from functools import partial

import pytest

from axar import Agent, using
from axar.middleware import Cache
from axar.testing import ScriptedModel
from tests.formats.cache_revision_sample import FILES, MAPPING, RELEASED, REPLIES, sample_runs
from tests.formats.cache_sample import sample_run

ANSWERS = ("Refunded.", "Norway")


@pytest.mark.parametrize("name", [*FILES, "mapping"])
def test_they_hit_before_and_after_another_is_added(tmp_path, name):
    if name == "mapping":
        opened = partial(Cache, store=json.loads(MAPPING.read_text()))
    else:
        opened = partial(Cache, shutil.copy(RELEASED / name, tmp_path))
    assert sample_runs(opened(replay=True)) == ANSWERS
    for replies in (["Hello."], []):
        with using(opened(), model=ScriptedModel(replies)):
            assert Agent().run("Hi") == "Hello."
    assert sample_runs(opened(replay=True)) == ANSWERS


@pytest.mark.parametrize("name", ["cache-1.db", "cache-1.json"])
def test_one_file_holds_both_revisions(tmp_path, name):
    path = shutil.copy(RELEASED / name, tmp_path)
    sample_runs(Cache(path), REPLIES)
    assert sample_runs(Cache(path, replay=True)) == ANSWERS
    assert sample_run(Cache(path, replay=True)).n == 7
