"""Whole jobs, for an installed axar and nothing else but the loopback `server.py` beside this file.

With the names of files in the folder `documents`, it extracts from those. With none, it does what needs no extra.
"""

import json
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel
from server import Server, call, stall

from axar import Agent, Cited, Conversation, Document, extractor, tool, using
from axar.errors import ApprovalRequired
from axar.stores import SqliteStore
from axar.testing import ScriptedModel, forbid_requests
from axar.testing import call as scripted_call

TOTALS = {"receipt.jpg": "37.90", "invoice.pdf": "132.00", "mail.eml": "305.50"}
SCHEMA = """
from datetime import date
from decimal import Decimal
from pydantic import BaseModel
from axar import Cited

class Receipt(BaseModel):
    day: Cited[date]
    total: Cited[Decimal]
"""


def extract_with_a_kill(server):
    def answer(request):
        return {"day": "2026-03-14", "total": re.search(r"TOTAL (\d+\.50)", request.text)[1]}

    Path("schema.py").write_text(SCHEMA)
    Path("receipts").mkdir()
    for n in range(10):
        Path(f"receipts/{n}.html").write_text(f"<p>Café Nord, 14 March 2026<p>TOTAL {n}.50", encoding="utf-8")
    command = [Path(sys.executable).with_name("axar"), "extract", "schema.py:Receipt", "receipts", "-o", "out.jsonl"]
    command += ["--model", "direct:m", "--api-base", server.settings["api_base"], "--concurrency", "1"]
    server.handler = lambda request: answer(request) if len(server.requests) <= 4 else stall()
    with subprocess.Popen(command) as first:
        server.wait_for(lambda: len(server.requests) == 5, 120)
        first.kill()
    server.handler = answer
    subprocess.run([*command, "--report", "report.html"], check=True)
    rows = Path("out.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(row)["output"]["total"] for row in rows] == [f"{n}.50" for n in range(10)]
    assert len(server.requests) == 11
    assert "14 March 2026</mark>" in Path("report.html").read_text(encoding="utf-8")


class Bill(BaseModel):
    total: Cited[Decimal]


def extract_from_document(server, name):
    server.handler = lambda request: {"total": re.search(r"(?i)total(?:\\t|\s)+([\d.]+)", request.text)[1]}
    reader = extractor(Bill, model="direct:m", **server.settings)
    result = reader.run_detailed(Document.load(Path("documents", name)))
    assert result.output.total == Decimal(TOTALS[name])
    assert result.sources["total"].boxes


def support_agent():
    class Support(Agent):
        paid = ()

        @tool(approval=True)
        def refund(self, order: int) -> str:
            self.paid += (order,)
            return "Refunded."

    return Support()


def refund_with_approval():
    agent = support_agent()
    try:
        Conversation(agent, "7", SqliteStore("chats.db")).run("Refund order 12")
    except ApprovalRequired:
        chat = Conversation(agent, "7", SqliteStore("chats.db"))
    with chat.stream_resume(approve=[chat.pending[0].id]) as stream:
        assert "".join(stream) == "It is done."
    assert agent.paid == (12,)
    chat.store.delete("7")


def jobs_without_extras(server):
    extract_with_a_kill(server)
    for name in ("openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5"):
        server.queue(call("refund", order=12), "It is done.")
        with using(model=name, **server.settings):
            refund_with_approval()
    with forbid_requests(), using(model=ScriptedModel([scripted_call("refund", order=12), "It is done."])):
        refund_with_approval()


if __name__ == "__main__":
    documents = sys.argv[1:]
    with Server() as server:
        for document in documents:
            extract_from_document(server, document)
        if not documents:
            jobs_without_extras(server)
    print("All jobs done.")
