"""Cache entries of revision 2, for the kinds of turn that came with it. Running this module wrote the samples, once."""

import json
from contextlib import suppress
from pathlib import Path

from axar import Agent, Conversation, tool, using
from axar.errors import ApprovalRequired
from axar.middleware import Cache
from axar.testing import ScriptedModel, call
from tests.support.desks import Bank

RELEASED = Path(__file__).with_name("released")
FILES = ["cache-revision-2.db", "cache-revision-2.json"]
MAPPING = RELEASED / "cache-revision-2-mapping.json"
REPLIES = [call("billing", account=7), [call("refund", dollars=30), call("sign")], "Refunded.", call("country")]


class Atlas(Agent):
    @tool(final=True)
    def country(self) -> str:
        """Say which country it is."""
        return "Norway"


def sample_runs(cache, replies=()):
    """A handoff, changed arguments and a supplied result; then a final tool."""
    chat = Conversation(Bank())
    with using(cache, model=ScriptedModel(replies)):
        with suppress(ApprovalRequired):
            chat.run("Refund me.")
        refund, signature = chat.pending
        answer = chat.resume(approve=[refund.id], arguments={refund.id: {"dollars": 5}}, results={signature.id: True})
        return answer, Atlas().run("Where is Oslo?")


if __name__ == "__main__":
    mapping = {}
    with MAPPING.open("x") as file:
        for cache in [*(Cache(RELEASED / name) for name in FILES), Cache(store=mapping)]:
            sample_runs(cache, REPLIES)
        file.write(json.dumps(mapping, indent=1) + "\n")
