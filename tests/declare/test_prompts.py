from dataclasses import dataclass

import pytest

from axar import Agent, output, render_prompt, system_prompt, using
from axar.errors import DefinitionError
from axar.testing import ScriptedModel


@system_prompt("task", section="task")
@system_prompt("safe", section="safety")
@system_prompt("loose")
@system_prompt("dry", section="tone")
@system_prompt("me", section="identity")
class Base(Agent):
    pass


def lines(agent):
    return render_prompt(agent).split("\n\n")


def test_there_is_no_hidden_text():
    assert render_prompt(Agent()) == ""


def test_standard_sections_take_their_order_among_themselves():
    assert lines(Base()) == ["me", "safe", "loose", "dry", "task"]


def test_a_subclass_replaces_prepends_appends_and_removes():
    @system_prompt("warm", section="tone")
    @system_prompt("before", section="safety", how="prepend")
    @system_prompt("", section="identity")
    class Child(Base):
        @system_prompt(section="task", how="append")
        async def more(self):
            return "after"

    assert lines(Child()) == ["before", "safe", "loose", "warm", "task", "after"]
    assert lines(Base())[0] == "me"


def test_one_call_changes_sections(tmp_path):
    (tmp_path / "tone.md").write_bytes("\ufeffchaleureux é\r\n".encode())
    sections = {"identity": None, "safety": lambda old: f"{old}r", "tone": tmp_path / "tone.md", "memory": "recall"}
    with using(sections=sections):
        assert lines(Base()) == ["safer", "loose", "chaleureux é", "recall", "task"]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DefinitionError, match="Base: .*nowhere.md"):
        system_prompt(tmp_path / "nowhere.md")(Base)


def test_methods_are_evaluated_for_every_run_and_can_be_overridden():
    @dataclass
    class Counter(Agent):
        n: int = 0

        @system_prompt
        def count(self):
            self.n += 1
            return f"{{run}} {self.n}"

        @system_prompt
        def nothing(self):
            return None

    class Broken(Counter):
        def count(self):
            return 3

    agent = Counter()
    with using(model=(scripted := ScriptedModel(["a", "b"]))):
        agent.run("x")
        agent.run("x")
    assert [request.system for request in scripted.requests] == ["{run} 1", "{run} 2"]
    with pytest.raises(DefinitionError, match="Broken.count: gave int"):
        render_prompt(Broken())


def test_indented_text_is_dedented():
    @system_prompt("""
        One.
          Two.
    """)
    class Indented(Agent):
        pass

    assert render_prompt(Indented()).rstrip() == "One.\n  Two."


def test_render_prompt_is_what_is_sent():
    @output(mode="prompt")
    @system_prompt("rules")
    class Counting(Agent[str, int]):
        pass

    with using(model=(scripted := ScriptedModel([3])), thinking="low"):
        Counting().run("x")
        assert render_prompt(Counting()) == scripted.requests[0].system != "rules"
