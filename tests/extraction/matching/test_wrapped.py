import re

import pytest

from axar import Document
from axar.extraction._matching.locate import locate
from axar.extraction._matching.spans import span_of
from tests.support.cited import leaves_of, printed

ROWS = """\
Pos  Description         Qty   Amount
1    Hosting for the       1     3.89
     shop in 1 region
     May
2    Backup of the         1     5.39
     mail server
3    Support               2     9.00
"""
CENTRED = """\
Hosting for the
                       1     3.89
whole shop
Backup of the
                       1     5.39
mail server
"""
SIDE_BY_SIDE = """\
Bill to: Ada Lovelace        Invoice no:   4471
         12 High Street      Date:         17.03.2025
         London N1 9GU       Total:        45.00
"""


def with_tabs(text):
    return re.sub(" {2,}", "\t", text)


def places(data, text):
    return locate(leaves_of(data), text if isinstance(text, Document) else Document(text))


@pytest.mark.parametrize("form", [str, with_tabs, printed])
def test_a_description_wraps_round_its_figures(form):
    assert places("Hosting for the shop in 1 region May", form(ROWS))
    assert places("Backup of the mail server", form(ROWS))
    assert places("Backup of the mail server", form(CENTRED))


@pytest.mark.parametrize("form", [str, with_tabs, printed])
@pytest.mark.parametrize(
    "value",
    [
        "Hosting for the mail server",
        "Hosting for the May",
        "Hosting for the shop in 2 region",
        "Hosting shop in 1 region",
        "May Backup of the",
        "Backup of the mail server Support",
    ],
)
def test_words_from_different_rows_are_not_one_value(value, form):
    assert not places(value, form(ROWS))


@pytest.mark.parametrize("form", [str, printed])
def test_figures_on_lines_of_their_own_still_divide_rows(form):
    assert not places("Hosting for the whole shop Backup of the mail server", form(CENTRED))
    assert not places("Green tea Plain bun", form("Green tea\n             1   3.89\nPlain bun\n             2   5.39"))


def test_rows_without_padding_wrap_too():
    text = "Hosting for the 1 3.89 3.89\nwhole shop\nBackup 1 5.39 5.39\nSupport 2 1.00 2.00"
    assert places("Hosting for the whole shop", text)
    assert not places("Backup Support", text)


@pytest.mark.parametrize("form", [str, printed])
def test_an_address_wraps_beside_another_column(form):
    assert places("Ada Lovelace, 12 High Street, London N1 9GU", form(SIDE_BY_SIDE))
    assert not places("Ada Lovelace, London N1 9GU", form(SIDE_BY_SIDE))


def test_a_unit_before_the_figures_does_not_hide_that_they_are_rows():
    assert not places("Green tea Plain bun", "Green tea\tpcs\t5.00\nPlain bun\tpcs\t6.00")


def test_a_figure_above_the_table_does_not_hide_its_rows():
    assert not places("Green tea Plain bun", "Terms\t\t\t30\nGreen tea\t1\t5\nPlain bun\t2\t6")


def test_a_table_of_words_has_no_wrapped_values():
    text = "".join(f"Name {letter}\tTown {letter}\tTrade {letter}\n" for letter in "ABCDEFGHIJ")
    assert not places("Name A Name B", text)


def test_the_boxes_cover_only_the_values_own_words():
    source = printed(ROWS)
    leaves = leaves_of([{"description": "Hosting for the shop in 1 region", "quantity": 1}])
    found = locate(leaves, source)
    description, quantity = (span_of(leaf, found[leaf.path], source) for leaf in leaves)
    assert source[description.start : description.end] == description.text
    assert [(box.left, box.right) for box in description.boxes] == [(0.05, 0.2), (0.05, 0.21)]
    assert quantity.boxes[0].left == 0.27


def test_a_value_that_takes_in_whole_lines_keeps_all_its_boxes():
    source = printed("Acme     Trading\nLtd")
    [leaf] = leaves_of("Acme Trading Ltd")
    assert span_of(leaf, locate([leaf], source)[()], source).boxes[0].right == 0.16
