import io

import pptx
import pytest
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from axar import Document
from tests.support.office import picture, saved

COMPARISON = 4
TITLE_ONLY = 5
AREA = (Inches(1), Inches(2), Inches(6), Inches(4))


@pytest.fixture
def deck():
    return pptx.Presentation()


def add_slide(deck, title):
    slide = deck.slides.add_slide(deck.slide_layouts[TITLE_ONLY])
    slide.shapes.title.text = title
    return slide


def add_text(shapes, text, left, top):
    box = shapes.add_textbox(Inches(left), Inches(top), Inches(2), Inches(0.5))
    box.text = text
    return box


def read(deck):
    return Document.from_bytes(saved(deck), "a.pptx")


def test_shapes_are_read_in_order_with_the_title_first(deck):
    slide = add_slide(deck, "Costs")
    slide.shapes.title.top = Inches(6)
    add_text(slide.shapes, "Last", 1, 5)
    group = slide.shapes.add_group_shape()
    add_text(group.shapes, "5.00", 4, 2.95)
    add_text(group.shapes, "Tea", 1, 3)
    mark = add_text(slide.shapes, "First\v$250", 1, 1).text_frame.paragraphs[0].add_run()
    mark.text = "1"
    mark.font._element.set("baseline", "30000")
    slide.notes_slide.notes_text_frame.text = "Speak up"
    document = read(deck)
    assert document.text == "Slide 1\nCosts\nFirst\n$250¹\nTea\t5.00\nLast\nNotes: Speak up"
    assert (document.pages, document.warnings) == ([], ())


def test_each_side_of_a_comparison_stays_under_its_heading(deck):
    texts = ["Plans", "Basic", "5 users\n$10", "Pro", "50 users\n$90"]
    for placeholder, text in zip(
        deck.slides.add_slide(deck.slide_layouts[COMPARISON]).placeholders, texts, strict=True
    ):
        placeholder.text = text
    assert read(deck).text == "\n".join(["Slide 1", *texts])


def test_merged_cells_keep_their_columns(deck):
    table = add_slide(deck, "Costs").shapes.add_table(2, 3, *AREA).table
    table.cell(1, 0).merge(table.cell(1, 1))
    for cell, text in zip(table.iter_cells(), ["Item", "Qty", "Sum", "Grand\ntotal", "covered", "5"], strict=True):
        cell.text = text
    assert read(deck).text == "Slide 1\nCosts\nItem\tQty\tSum\nGrand total\t\t5"


def test_a_chart_gives_its_data(deck):
    bars = CategoryChartData(number_format="0%")
    bars.categories = ["Q1", "Q2"]
    bars.add_series("North", [None, 0.1 + 0.2])
    bars.add_series("South", [0.5, 0.25])
    chart = add_slide(deck, "Bars").shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *AREA, bars).chart
    chart.chart_title.text_frame.text = "Share"
    dots = XyChartData()
    dots.add_series("Weight").add_data_point(1.5, 20)
    add_slide(deck, "Dots").shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *AREA, dots)
    assert read(deck).text == (
        "Slide 1\nBars\nShare\n\tNorth\tSouth\nQ1\t\t50%\nQ2\t30%\t25%\n\nSlide 2\nDots\n\tWeight\n1.5\t20"
    )


def test_hidden_slides_and_large_pictures_are_named(deck):
    add_slide(deck, "Draft").element.set("show", "0")
    shapes = add_slide(deck, "Final").shapes
    shapes.add_picture(io.BytesIO(picture(10, 10)), *AREA)
    shapes.add_picture(io.BytesIO(picture(10, 10)), 0, 0, Inches(1))
    document = read(deck)
    assert document.text == "Slide 2\nFinal"
    assert [warning.split(". ")[0] for warning in document.warnings] == [
        "a.pptx: hidden slides left out: 1",
        "a.pptx: not read: 1 large picture",
    ]
