from datetime import date

import pytest

from axar import Document
from axar.extraction._doubts import doubts_about
from axar.extraction._matching.locate import locate
from tests.support.cited import leaves_of, printed

NOT_FOUND = "It was not found in the document."


def doubts(data, source):
    source = source if isinstance(source, Document) else Document(source)
    leaves = leaves_of(data)
    return doubts_about(leaves, locate(leaves, source), source)


def parts(count):
    return [{"name": f"Part {number}X", "amount": 100.25 + number} for number in range(count)]


@pytest.mark.parametrize(
    ("value", "closest"),
    [
        ("Acme Tradng Ltd", "ACME TRADING LTD"),
        ("INV-20931", "INV-20981"),
        (1234.8, "1,234.50"),
        (1243.5, "1,234.50"),
        (-1234.5, "1,234.50"),
        (123450, "1,234.50"),
        (date(2024, 7, 18), "19 July 2024"),
    ],
)
def test_a_near_miss_is_quoted_with_its_page(value, closest):
    text = "Cover\n\nFrom ACME TRADING LTD, INV-20981\n19 July 2024\nTotal 1,234.50"
    reason = f'{NOT_FOUND} The closest text is "{closest}" on page 2.'
    assert doubts(value, Document(text, page_starts=(0, 7))) == {"value": reason}


@pytest.mark.parametrize("value", ["Globex Corporation", "", 777.77, 4, date(1999, 1, 1), 1e300])
def test_an_invented_value_has_no_close_text(value):
    assert doubts(value, "ACME TRADING LTD\n19 July 2024\n3 for 1,234.50") == {"value": NOT_FOUND}


def test_the_close_text_of_an_item_is_on_its_row():
    rows = [{"name": "Tea", "amount": 10.5}, {"name": "Bun", "amount": 10.7}]
    assert doubts(rows, "Tea\t10.50\nBun\t10.90") == {"1.amount": f'{NOT_FOUND} The closest text is "10.90".'}


def test_only_cited_values_that_the_model_gave_are_doubted():
    [leaf] = leaves_of("absent")
    assert doubts_about([leaf._replace(cited=False), leaf._replace(is_default=True)], {}, Document("text")) == {}


def test_unsure_ocr_is_doubted():
    source = printed("Acme Ltd\nTotal 9.00", 0.99, unsure={"9.00", "Total"})
    reason = 'The scan is hard to read here: OCR is unsure of "9.00" on page 1.'
    assert doubts({"company": "Acme Ltd", "total": 9}, source) == {"total": reason}


@pytest.mark.parametrize("row", ["{name}\t{amount}\n", "{name:12}{amount}\n", "{name} costs {amount} in all\n"])
@pytest.mark.parametrize(("count", "one", "other"), [(60, 5, 55), (60, 5, 6), (2, 0, 1)])
def test_swapped_amounts_are_doubted(row, count, one, other):
    rows = parts(count)
    text = "".join(row.format(**item) for item in rows)
    assert doubts(rows, text) == {}
    rows[one]["amount"], rows[other]["amount"] = rows[other]["amount"], rows[one]["amount"]
    assert list(doubts(rows, text)) == [f"{one}.amount", f"{other}.amount"]


def test_amounts_swapped_between_far_blocks_of_lines_are_doubted():
    rows = parts(30)
    text = "".join("Name: {name}\nAmount: {amount}\n\n".format(**item) for item in rows)
    assert doubts(rows, text) == {}
    rows[2]["amount"], rows[20]["amount"] = rows[20]["amount"], rows[2]["amount"]
    assert list(doubts(rows, text)) == ["2.amount", "20.amount"]


def test_an_amount_copied_from_the_next_row_is_doubted():
    rows = [{"name": "Tea", "amount": 7}, {"name": "Bun", "amount": 7}]
    reason = 'It may belong to another row: it stands 1 line below the rest of its own, "Tea 5.00".'
    assert doubts(rows, "Tea\t5.00\nBun\t7.00") == {"0.amount": reason}


@pytest.mark.parametrize(
    "text",
    [
        "Drinks\nTea\t5.00\n" + "Other\t1.00\n" * 50 + "Cocoa\t6.00\nFood\nBun\t7.00",
        "Drinks\tTea\t5.00\n\tCocoa\t6.00\nFood\tBun\t7.00",
        "Drinks\t11.00\nTea\t5.00\nCocoa\t6.00\nFood\t7.00\nBun\t7.00",
        "Tea\tDrinks\nhot\t5.00\nCocoa\tDrinks\nhot\t6.00\nBun\tFood\nwarm\t7.00",
        "Tea\tDrinks\t5.00\nCocoa\tDrinks\n" + "Small print\n" * 20 + "\nPage 2\nwith milk\t\t6.00\nBun\tFood\t7.00",
        "Of the drinks, tea costs\n5.00 and cocoa costs\n6.00, and as food a bun is\n7.00.",
        "The drinks, tea and\ncocoa, and the food, a bun,\ncost 5.00, 6.00 and\n7.00.",
        "A\tTea\tDrinks\nB\tCocoa\tDrinks\nC\tBun\tFood\n" + "\n" * 20 + "A\t5.00\nB\t6.00\nC\t7.00",
    ],
    ids=["heading", "merged cell", "heading with a sum", "wrapped", "page break", "prose", "respectively", "joined"],
)
def test_a_right_answer_that_is_spread_over_lines_is_not_doubted(text):
    menu = [("Tea", "Drinks", 5), ("Cocoa", "Drinks", 6), ("Bun", "Food", 7)]
    assert doubts([{"name": name, "group": group, "amount": amount} for name, group, amount in menu], text) == {}
