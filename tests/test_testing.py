import pytest

from axar import Agent, tool, using
from axar.backends import Reply
from axar.errors import AuthError, DefinitionError
from axar.messages import Message
from axar.testing import ScriptedModel, call


def test_an_unexpected_request_fails():
    with using(model=ScriptedModel([])), pytest.raises(AssertionError, match="no reply is left for request 1.*'Hi'"):
        Agent().run("Hi")


def test_unused_replies_fail_only_when_asked():
    with using(model=(scripted := ScriptedModel(["a", "b"]))):
        Agent().run("x")
    with pytest.raises(AssertionError, match="1 unused replies, from 'b'"):
        scripted.assert_done()


def test_exceptions_whole_replies_and_empty_lists():
    with using(model=ScriptedModel([AuthError("bad"), Reply(Message.assistant("whole")), []])):
        with pytest.raises(AuthError):
            Agent().run("x")
        assert Agent().run("x") == "whole"
        assert Agent[str, list[int]]().run("x") == []


def test_call_takes_the_function_and_any_argument_name():
    @tool(name="renamed")
    def function(tool: str): ...

    assert (call(function, tool="a").name, call(function, tool="a").arguments) == ("renamed", '{"tool":"a"}')


def test_one_reply_without_a_list_is_refused():
    with pytest.raises(DefinitionError, match="list of replies"):
        ScriptedModel("hello")
