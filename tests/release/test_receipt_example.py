import runpy
from pathlib import Path

import pytest

from axar import using
from axar.testing import ScriptedModel

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "receipt.py")


def test_each_field_is_printed_beside_its_evidence(capsys):
    reply = {"shop": "Harbour Light Market", "address": "14 Quay Street", "date": "2024-07-09", "total": 25.4}
    with using(model=ScriptedModel([reply] * 3)):
        runpy.run_path(EXAMPLE, run_name="__main__")
    shop, _, _, total = capsys.readouterr().out.splitlines()[-4:]
    assert shop.endswith("<- 'HARBOUR LIGHT MARKET' at 0:20") and total.endswith("<- NOT IN THE RECEIPT")


@pytest.mark.real_model
def test_the_local_model_reads_the_receipt(capsys):
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert "<- '25.45' at" in capsys.readouterr().out
