import math
import random

import pytest

from axar.documents._layout import lay_out
from axar.documents._words import Word

LETTER = 0.008
HEIGHT = 0.016
PROSE = [
    "The tenant shall keep the house in",
    "good repair and shall not alter it",
    "without the consent of the landlord,",
    "which may not be withheld without a",
    "reason.",
]


def line(left, row, text, confidence=None):
    """The words of a text, which starts `left` letters into the page and `row` lines down."""
    words = []
    x = left * LETTER
    top = 0.05 + 1.1 * HEIGHT * row
    for word in text.split():
        words.append(Word(word, x, top, x + LETTER * len(word), top + HEIGHT, confidence))
        x += LETTER * (len(word) + 0.5)
    return words


def stack(left, row, lines, step=1, confidence=None):
    return [word for number, text in enumerate(lines) for word in line(left, row + step * number, text, confidence)]


def table(lefts, rows, first_row=0):
    cells = [(left, number, cell) for number, row in enumerate(rows) for left, cell in zip(lefts, row, strict=True)]
    return [word for left, number, cell in cells for word in line(left, first_row + number, cell)]


def printed(rows):
    return "\n".join("\t".join(row).rstrip("\t") for row in rows)


def text_of(words, tilt=0.0):
    return lay_out(words, None, 1.0, tilt).text


@pytest.mark.parametrize("seed", range(40))
def test_any_table_keeps_its_rows_and_columns_in_any_order_of_words(seed):
    chance = random.Random(seed)
    columns = chance.randint(2, 6)
    rows = [[f"Head {letter}" for letter in "ABCDEF"[:columns]]]
    for _ in range(chance.randint(1, 25)):
        figures = [chance.choice(["", f"{chance.uniform(0, 9999):.2f}"]) for _ in range(columns - 1)]
        rows.append([chance.choice(["Tea", "Green tea", "a pot of jam"]), *figures])
    words = table([5 + 18 * column for column in range(columns)], rows)
    chance.shuffle(words)
    page = lay_out(words, None, 1.0)
    assert page.text == printed(rows)
    assert sorted(word.text for _, word in page.words(0, len(page.text))) == sorted(word.text for word in words)


def test_debits_and_credits_stay_apart_on_a_page_with_no_headings():
    rows = [["Rent", "5.00", "", "95.00"], ["Fee", "1.00", "", "94.00"], ["Pay", "", "6.00", "100.00"]]
    assert text_of(table([5, 30, 50, 70], rows)) == printed(rows)


def test_a_heading_that_does_not_touch_its_figures_is_their_column():
    words = table([15, 40, 60], [["Item", "Qty", "Price"]]) + table(
        [5, 50, 72], [["Tea", "2", "3.00"], ["Jam", "", "4"]], 1
    )
    assert text_of(words) == "Item\tQty\tPrice\nTea\t2\t3.00\nJam\t\t4"


def test_the_rest_of_a_wrapped_cell_stays_in_its_column():
    rows = [["1", "Hosting for the", "3.89"], ["", "month of May", ""], ["2", "Mail", "5.39"]]
    assert text_of(table([5, 15, 60], rows)) == printed(rows)


def test_a_wrapped_cell_that_is_centred_on_its_row_joins_it():
    words = line(5, 0.5, "1") + stack(15, 0, ["Hosting for the", "month of May"]) + line(60, 0.5, "3.89")
    words += table([5, 15, 60], [["2", "Mail", "5.39"]], 2)
    assert text_of(words) == "1\tHosting for the month of May\t3.89\n2\tMail\t5.39"


def test_a_wrapped_cell_that_ends_on_its_row_joins_it():
    words = table([5, 15, 60], [["1", "Mail", "5.39"]])
    words += line(5, 2, "2") + stack(15, 1, ["Hosting for the", "month of May"]) + line(60, 2, "3.89")
    assert text_of(words) == "1\tMail\t5.39\n2\tHosting for the month of May\t3.89"


def test_columns_with_a_sentence_on_each_line_are_read_in_order_unless_they_have_headings():
    rows = [[f"Sentence {number} is on the left.", f"Sentence {number} is on the right."] for number in range(5)]
    assert text_of(table([5, 60], rows)).splitlines() == [row[side] for side in (0, 1) for row in rows]
    rows.insert(0, ["Question", "Answer"])
    assert text_of(table([5, 60], rows)) == printed(rows)


def test_a_currency_s_sign_at_the_left_of_its_cell_stays_with_its_amount():
    words = table([5, 30, 40], [["Sales", "$", "90.00"], ["Costs", "", "40.00"]])
    assert text_of(words) == "Sales\t$ 90.00\nCosts\t40.00"


def test_a_narrow_gap_parts_cells_only_where_no_space_was_typed():
    words = stack(5, 0, ["12 345", "67 890"])
    assert text_of(words) == "12 345\n67 890"
    assert lay_out(words, None, 1.0, unspaced={1, 3}).text == "12\t345\n67\t890"


@pytest.mark.parametrize("offset", [0, 0.3, 0.5])
@pytest.mark.parametrize("confidence", [None, 0.9])
def test_columns_of_prose_are_read_one_after_the_other(offset, confidence):
    title = "A title that is long enough to run across all three of the columns under it, from the left to the right"
    columns = [[f"{name} {PROSE[0][4:]}", *PROSE[1:]] for name in ("One", "Two", "Six")]
    words = line(2, 0, title, confidence)
    for number, column in enumerate(columns):
        words += stack(2 + 40 * number, 2 + offset * (number % 2), column, confidence=confidence)
    assert text_of(words).splitlines() == [title, *columns[0], *columns[1], *columns[2]]


def test_a_table_under_columns_of_prose_is_not_torn_with_them():
    rows = [["Item", "Colour"], ["Tea", "Green"], ["Jam", "Red"]]
    words = stack(5, 0, PROSE) + stack(50, 0, PROSE[:4]) + table([5, 50], rows, 5)
    assert text_of(words) == "\n".join([*PROSE, *PROSE[:4], printed(rows)])


def test_long_descriptions_keep_their_amounts():
    rows = [[text, "9.00" if text == PROSE[0] else ""] for text in PROSE * 3]
    assert text_of(table([5, 60], rows)) == printed(rows)


def test_a_table_of_wrapped_prose_is_not_torn():
    words = [word for row in (0, 5, 10) for left in (5, 50) for word in stack(left, row, PROSE)]
    assert text_of(words) == printed([[text, text] for text in PROSE * 3])


def test_addresses_whose_lines_are_out_of_step_are_not_shuffled():
    buyer = ["Ann Smith", "Mill Road", "Leeds", "England", "Europe"]
    seller = ["Acme Ltd", "High Street", "York", "Wales"]
    assert text_of(stack(5, 0, buyer) + stack(60, 0.4, seller, step=1.15)).splitlines() == buyer + seller


def test_values_that_are_typed_a_little_off_their_labels_stay_with_them():
    words = stack(5, 0, ["Name", "Town", "Trade", "Bank"]) + stack(40, 0.3, ["Ann", "Leeds", "Baker", "Acme"])
    assert text_of(words) == "Name\tAnn\nTown\tLeeds\nTrade\tBaker\nBank\tAcme"


@pytest.mark.parametrize("tilt", [-6, -2, 3, 8])
def test_the_rows_of_a_tilted_scan_are_kept(tilt):
    rows = [["Green tea", "2", "3.00"], ["Jam", "", "4.00"], ["Total", "", "7.00"]]
    sine, cosine = math.sin(math.radians(tilt)), math.cos(math.radians(tilt))
    words = []
    for text, left, top, right, bottom, _ in table([10, 60, 100], rows, 10):
        corners = [(x * cosine - y * sine, x * sine + y * cosine) for x in (left, right) for y in (top, bottom)]
        xs, ys = zip(*corners, strict=True)
        words.append(Word(text, min(xs), min(ys), max(xs), max(ys), 0.9))
    assert text_of(words, tilt) == printed(rows)


def test_whole_lines_from_an_engine_are_laid_out_like_words():
    pieces = [
        Word("7.00", 0.8, 0.2, 0.9, 0.22),
        Word("Total to pay", 0.1, 0.2, 0.4, 0.22),
        Word("Acme Ltd", 0, 0, 1, 0.1),
    ]
    assert text_of(pieces) == "Acme Ltd\nTotal to pay\t7.00"


def test_a_page_from_the_right_has_its_first_column_there_and_keeps_latin_words_in_order():
    words = line(60, 0, "Acme Ltd עבור חשבונית") + line(5, 0, "מקור")
    assert text_of(words) == "חשבונית עבור Acme Ltd\tמקור"


def test_no_words_and_words_with_no_size_are_no_error():
    assert text_of([]) == ""
    assert text_of([Word("a", 0, 0, 0, 0), Word("b", 0, 0, 0, 0)]) == "a b"
