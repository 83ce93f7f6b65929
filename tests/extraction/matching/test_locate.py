import json
import re
from datetime import date, datetime

import pytest

from axar import Document
from axar.documents._geometry import Geometry
from axar.documents._page import Page
from axar.documents._words import Word
from axar.extraction._doubts import doubts_about
from axar.extraction._matching.locate import locate
from tests.support.cited import leaves_of, printed
from tests.support.shared import DATA


def check(data, marked, form=Document):
    """`marked` has a value's path, in guillemets, before its right place."""
    expected = {}
    text = ""
    for at, part in enumerate(re.split("[«»]", marked)):
        if at % 2:
            expected[part] = len(text)
        else:
            text += part
    leaves = leaves_of(data)
    places = locate(leaves, form(text))
    assert {leaf.name: places[leaf.path][0] for leaf in leaves if leaf.name in expected} == expected


@pytest.mark.parametrize(
    ("data", "marked"),
    [
        ({"tax": 0}, "Discount: $0.00\nTax (0%): $«tax»0.00\nBalance: $0.00"),
        ({"total": 9, "subtotal": 9}, "Tee 9,00\nZwischensumme «subtotal»9,00\nGesamtbetrag «total»9,00\nBar 9,00"),
        ({"total": 9, "subtotal": 9}, "Total excl. VAT «subtotal»9.00\nTotal incl. VAT «total»9.00"),
        ({"gesamtbetrag": 9}, "Subtotal 9.00\nTotal «gesamtbetrag»9.00\nCash 9.00"),
        ({"total": 900}, "小計 900円\n合計 «total»900円\nお預り 900円"),
        ({"total": 9}, "TEA\n9.00\nTOTAL\n«total»9.00\nCASH\n9.00"),
        ({"tax_rate": 21}, "Betaald op 21 april\nBTW «tax_rate»21%"),
        ({"due_date": date(2024, 7, 19)}, "Factuurdatum\tVervaldatum\n19-7-2024\t«due_date»19-7-2024"),
        ({"tax": 5, "total": 5}, "\tHT\tTVA\tTTC\nPort\t5.00\t5.00\t5.00\nTotal\t5.00\t«tax»5.00\t«total»5.00"),
        (
            {"total": 5, "lines": [{"name": "Tea", "amount": 5}]},
            "Item\tTotal\nTea\t«lines.0.amount»5.00\nAltogether\t«total»5.00",
        ),
        (
            [{"name": "Tea", "tax": 0}, {"name": "Bun", "tax": 0}],
            "Tea\nNote: none\nTax: «0.tax»0\nBun\nNote: none\nTax: «1.tax»0",
        ),
    ],
)
def test_a_label_decides_between_equal_values(data, marked):
    check(data, marked)


@pytest.mark.parametrize("form", [Document, printed])
def test_a_heading_decides_between_equal_values_of_a_row(form):
    table = """\
Pos   Betrag   Artikel      Einzelpreis   Menge
1       «0.amount»1,00   Tee 1 kg            «0.unit_price»1,00       «0.quantity»1
"""
    check([{"name": "Tee 1 kg", "quantity": 1, "unit_price": 1, "amount": 1}], table, form)


def test_earlier_rows_show_the_column_where_no_heading_does():
    rows = [{"name": "Ann", "won": 3, "lost": 4}, {"name": "Bob", "won": 2, "lost": 2}]
    check(rows, "Ann\t4\t3\nBob\t«1.lost»2\t«1.won»2")


def test_a_printed_name_is_preferred_to_its_logo():
    text = "Acme\nSold by Acme"
    words = [(0, Word("Acme", 0, 0, 0.1, 0.1, 0.5)), (13, Word("Acme", 0, 0.2, 0.1, 0.3))]
    source = Document(text)._with_geometry(Geometry([Page.of(text, words, None)], (0,)))
    assert locate(leaves_of({"issuer": "Acme"}), source) == {("issuer",): (13, 17)}


def test_every_row_of_a_long_report_gets_its_own_line():
    path = DATA / "documents" / "ca-warn-report.pdf"
    if not path.exists():
        pytest.skip(f"needs ../shared/data/documents/{path.name}, which is not part of the project")
    rows = json.loads(path.with_suffix(".rows.json").read_text())
    for row in rows:
        del row["page"]
        row["employees"] = int(row["employees"])
        for name in ("notice_date", "effective_date", "received_date"):
            row[name] = datetime.strptime(row[name].replace(" ", ""), "%m/%d/%Y").date()
    source = Document.load(path)
    leaves = leaves_of(rows)
    places = locate(leaves, source)
    assert doubts_about(leaves, places, source) == {}
    starts = [places[leaf.path][0] for leaf in leaves]
    assert starts == sorted(set(starts))
