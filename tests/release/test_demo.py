import runpy
from pathlib import Path

import pytest

DEMO = str(Path(__file__).parents[2] / "examples" / "demo.py")
ANSWERS = {
    "Fernhill": {"supplier": "Fernhill Paper Ltd", "number": "FP-2041", "date": "2026-03-03", "total": "132.00"},
    "Brightwell": {"supplier": "Brightwell Cleaning", "number": "BC-0318", "date": "2026-03-31", "total": "305.50"},
    "Bakery": {"supplier": "Corner Bakery", "number": "CB-7715", "date": "2026-03-14", "total": "37.80"},
}


@pytest.fixture
def demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def demo():
        runpy.run_path(DEMO, run_name="__main__")
        return capsys.readouterr().out

    return demo


def test_the_one_wrong_value_is_in_doubt(demo, server, monkeypatch):
    monkeypatch.setenv("AXAR_MODEL", "direct:any")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.handler = lambda request: next(answer for word, answer in ANSWERS.items() if word in request.text)
    table, doubts, advice = demo().split("\n\n")[1:]
    assert [line.split()[-1] for line in table.splitlines()] == ["total", "132.00", "305.50", "37.80"]
    (doubt,) = doubts.splitlines()[1:]
    assert "receipt.jpg" in doubt and doubt.endswith("total")
    assert (
        advice.endswith("review build/demo/invoices.csv\n") and "<rect" in Path("build/demo/invoices.html").read_text()
    )


@pytest.mark.real_model
def test_the_local_model_reads_all_three_totals(demo):
    table = demo().split("\n\n")[1]
    assert [line.split()[-1] for line in table.splitlines()] == ["total", "132.00", "305.50", "37.90"]
