import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from axar.testing import call
from tests.support.scripts import scripted

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_airline(capsys):
    bags = call("baggage", input="Weight?"), call("baggage_rules"), "23 kg", "Up to 23 kg."
    moves = call("change_seat", new_seat="1A"), call("change_seat", new_seat="14C")
    with scripted(*bags, call("seating", new_seat="14C"), *moves, "Moved", "You have 14C."):
        runpy.run_path(str(EXAMPLES / "airline.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "\n    = Error: 1A is not free" in printed and printed.endswith("You have 14C.\nSeat: 14C\n")


def test_mcp(capsys):
    with scripted(call("count_stock", product="hammer"), "Plenty.") as script:
        runpy.run_path(str(EXAMPLES / "mcp_tools.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("= 342 in stock\nPlenty.\n")
    assert [tool.name for tool in script.requests[0].tools] == ["count_stock"]


@pytest.mark.real_model
@pytest.mark.parametrize(("name", "fact"), [("airline.py", "Seat: 14C"), ("mcp_tools.py", "= 342 in stock")])
def test_on_the_local_model(name, fact):
    assert fact in subprocess.check_output([sys.executable, EXAMPLES / name], text=True)
