"""Declarations that only a run can find to have no effect."""

import pytest

from axar import Agent, model, output, toolset
from tests.support.scripts import scripted


def test_flagging_with_nothing_cited():
    @output(int, uncited="flag")
    class Counter(Agent):
        pass

    with scripted("1"), pytest.warns(UserWarning, match="no part of its answer is Cited") as shown:
        assert Counter().run("Go") == 1
    assert shown[0].filename == __file__


def test_a_tool_choice_that_no_toolset_gives():
    def look() -> str:
        return "Seen."

    @model(tool_choice="lok")
    class Looker(Agent):
        @toolset
        def own(self):
            return [look]

    with scripted("Hi"), pytest.warns(UserWarning, match="Did you mean 'look'"):
        Looker().run("Go")
