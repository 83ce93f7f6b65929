"""Every feature that keeps a file reads its name in the same way."""

import pytest

from axar import Agent, Conversation, evaluate, extractor, learn, run_batch, using
from axar.middleware import Cache
from axar.stores import SqliteStore
from axar.testing import ScriptedModel


def cached(path):
    with using(Cache(path)):
        Agent().run("Hello")


USES = {
    "store": lambda path: Conversation(Agent(), "a", SqliteStore(path)).run("Hello"),
    "cache": cached,
    "batch": lambda path: run_batch(Agent(), ["Hello"], checkpoint=path),
    "evaluate": lambda path: evaluate(Agent(), [("Hello", "7")], checkpoint=path),
    "learn": lambda path: learn(extractor(int), [("Tea 7", 7), ("7 cakes", 7)], checkpoint=path),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("name", "place"), [("~draft.db", "~draft.db"), ("~/draft.db", "home/draft.db")])
def test_a_tilde_is_the_home_folder_only_before_a_slash(use, name, place, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with using(model=ScriptedModel(["7", "7"])):
        USES[use](name)
    assert (tmp_path / place).stat().st_size
