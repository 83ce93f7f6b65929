"""Agents that have nothing but some tools, and a model that calls them."""

from axar import Agent, spec_of, toolset, using
from axar.testing import ScriptedModel, call


def with_tools(*sources):
    return toolset(*sources)(type(Agent)("Worker", (Agent,), {}))()


def returns(messages):
    return [message.parts[0] for message in messages if message.role == "tool"]


def play(agent, *replies):
    with using(model=ScriptedModel([*replies, "done"])):
        return returns(agent.run_detailed("go").messages)


def tool_of(source):
    (only,) = spec_of(with_tools(source)).tools.values()
    return only


def sent(source, /, **arguments):
    """The text that the model gets from calling `source`."""
    return play(with_tools(source), call(tool_of(source), **arguments))[0].content
