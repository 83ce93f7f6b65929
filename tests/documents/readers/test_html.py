import random

import inscriptis
import pytest

from axar import Document
from axar.errors import InputError

HEAD = "<tr><th>Item<th>Qty<th>Sum"


def read(markup):
    return Document.from_bytes(markup.encode(), "a.html")


# Stored results are found by these exact texts, which the first release gave.
AS_RELEASED = {
    "a&#0;b&#xD800;": "a\ufffdb\ufffd",
    "<body style=visibility:hidden><script></script><p style=opacity:0>fades in": "fades in\n",
    "<style>.a {max-height: 0; overflow: hidden} .on .a {max-height: 9em}</style><b class=a>open</b>": "open",
    "$<b style='vertical-align:top; font-size:12px'>25</b>": "$25",
    "<span style='font-family:Symbol'>·&nbsp;</span>Tea": "· Tea",
    "<div>a<div>b</div></div><ul><li>c</ul>": "  a\n    b\n  * c",
    "<p><span>Total</span><span>25.00</span>, <b>19</b>99</p>": "Total 25.00 , 1999\n",
    "<span>First</span><span>Second</span>": "First Second",
    "1<sup>st</sup> May, H<sub>2</sub>O, 250<sup>[1]</sup>, 19<sup>.99</sup>": "1st May, H2O, 250[1], 19.99",
    "<sup>1</sup> Before tax": "1 Before tax",
    "<pre>\na\n  b</pre>": "\na\n  b",
    "<p>a<table><tr><td>1<td>234</table></p>b": "a\n\n1  234\n\nb",
    f"<table>{HEAD}<tr><td>Red<br>tea<td><td align=right>5</table>": "Item  Qty  Sum\nRed          5\ntea           \n",
    f"<table>{HEAD}<tr><td>Tea<td colspan=2>free</table>": "Item  Qty   Sum\nTea   free\n",
    "<span style='margin-right:9px'>1</span><span>25.00</span>": "1 25.00",
    "<style>.row span {width: 9em}</style><p class=row><span>1</span><span>25.00</span>": "1 25.00\n",
    "<style>p {display: flex}</style><p><span>1</span><span>25.00</span>": "1 25.00\n",
    "<link rel=stylesheet href=a.css><span class=qty>1</span><span class=sum>25.00</span>": "1 25.00",
    "<style>.tab {display: none} .tab.on {display: block}</style><b class='tab on'>shown</b>": "shown",
    "<style>@media print {.a {display: none}}</style><b class=a>shown</b>": "shown",
    "<style>code {padding: 2px}</style>two <code>Array</code>s": "two Arrays",
    "a <input type=hidden value=1><input type=submit value=Go><input type=checkbox class=nav-toggle>": "a",
}

MENDED = {
    "$250<sup>1</sup> due": "$250¹ due",
    "$250<sup><a href=#n>1</a>,<a href=#m>2</a></sup>": "$250¹,²",
    "<style>.n {vertical-align: super}</style><span>$250</span><span class=n>1</span>": "$250¹",
    "$250<span style='position:relative; top:-4px; font-size:8px'>1</span>": "$250¹",
    "<span>1</span><span>25.00</span>": "125.00",
    "<span>12</span><span>.</span><span>50</span><span>Total</span>": "12.50 Total",
    "<span>1</span><span>2</span>Total": "12 Total",
    "1<span>2</span>3 <span>-</span><span>$5</span>": "123 -$5",
    "<span>In</span><span>voice INV-</span><b>001</b>": "Invoice INV-001",
    "<b style='padding-right:2em'>1</b>25.00": "1 25.00",
    "<dl><dt>Qty<dd>1</dd>\n<dd>250</dl>": "Qty\n1\n250",
    "<font>Total<table><tr><td>1<td>2</table></font>": "Total\n1  2",
    "<input type=checkbox checked> Yes <input type=radio> No": "☒ Yes ☐ No",
    "<font face=Wingdings>þ</font> <i style=\"font-family:'Wingdings'\">¨</i>": "☑ ☐",
    "Sum<input value=25.00><input type=password value=x><textarea>7</textarea>": "Sum 25.00 7",
    "<select><option>Net 30<option selected>Net 60</select>": "Net 60",
    "<select><option>Net 30<option>Net 60</select>": "Net 30",
    "<select multiple><option selected>a<option>b<option selected>c</select>": "a, c",
    "1<b hidden>9</b><template>9</template><b style='display: none !important'>9</b>2": "12",
    "<style>.old, #x {display: none}</style>1<b class=old>9</b><b id=x>9</b>2": "12",
    "a <b style=visibility:hidden>9<i style=visibility:visible>b</i></b><b style=font-size:0>9</b>": "a b",
    "a<ul hidden><li>9</ul>": "a",
    "<ol start=7><li>a<li>b</ol>": " 7. a\n 8. b",
    "<title>t</title><section>shown</section>": "shown",
    "?a=1&amp;copy=2 &amp;lt;": "?a=1&copy=2 &lt;",
    "<html><body>a </body></html><p>late": "a\n\nlate",
    "<table><tr><td>1</html><td>2</table>": "1  2",
    "<p>a<p style='margin-top:99999em; padding-left:99999em'>b": "a\n\nb",
}

ROWS = {
    "<tr><td colspan=2>Total<td>5": "Total\t\t5",
    "<tr><td rowspan=2>Tea<td>1<td>5<tr><td>2<td>10<tr><td>Jam<td>3": "Tea\t1\t5\n\t2\t10\nJam\t3",
    "<tbody><tr><td rowspan=0 colspan=2>Tea<td>5<tr><td>6</tbody><tr><td>Jam": "Tea\t\t5\n\t\t6\nJam",
    "<tr><td colspan=2><p>Green<br>tea<p><pre>a\tb</pre><td>5": "Green tea a b\t\t5",
    "<tr><td>Tea<td hidden>9<td>1<td>5": "Tea\t1\t5",
    "<tr><td>Tea<td colspan=1000000>1<td>5": "Tea\t1\t\t5",
    "<tfoot><tr><td colspan=2>Total<td>5</tfoot><tbody><tr><td>Tea<td>1<td>5</tbody>": "Tea\t1\t5\nTotal\t\t5",
}


@pytest.mark.parametrize(("markup", "text"), AS_RELEASED.items())
def test_what_was_read_rightly_keeps_its_exact_text(markup, text):
    assert read(markup).text == text


def test_ordinary_markup_is_laid_out_exactly_as_inscriptis_does():
    generator = random.Random(16)
    tags = ["p", "div", "span", "b", "a", "h1", "blockquote", "pre", "div style='display:none'", "p align=right"]

    def content(depth):
        choice = generator.random()
        if depth == 0 or choice < 0.3:
            return generator.choice([" Total ", " 25.00\n", " a &amp; b ", "<br>", "<!-- note -->", " "])
        if choice < 0.4:
            rows = (f"<tr><td>{content(depth - 1)}</td><td>{content(depth - 1)}</td></tr>" for _ in range(2))
            return f"<div><table>{''.join(rows)}</table></div>"
        if choice < 0.5:
            return f"<ul><li>{content(depth - 1)}</li><li>{content(depth - 1)}</li></ul>"
        tag = generator.choice(tags)
        inner = " hidden " if "none" in tag else content(depth - 1) + content(depth - 1)
        return f"<{tag}>{inner}</{tag.split()[0]}>"

    for _ in range(300):
        markup = f"<html><head><title>t</title></head><body><h1>Start</h1>{content(4)}</body></html>"
        assert read(markup).text == inscriptis.get_text(markup), markup


@pytest.mark.parametrize(("markup", "text"), MENDED.items())
def test_text_is_read_as_shown(markup, text):
    assert read(markup).text.rstrip() == text


@pytest.mark.parametrize(("rows", "text"), ROWS.items())
def test_a_cell_stands_under_its_heading(rows, text):
    assert read(f"<table>{HEAD}{rows}</table>").text == f"Item\tQty\tSum\n{text}\n"


def test_a_table_with_spans_keeps_its_rows_inside_a_layout_table():
    inner = f"<table>{HEAD}<tr><td colspan=2>Total<td>5</table>"
    text = read(f"<table><tr><td><p>Dear Bo<p>Thanks{inner}</table>").text
    assert text == "Dear Bo\nThanks\nItem\tQty\tSum\nTotal\t\t5\n"


@pytest.mark.parametrize("tag", ["font", "div", "span", "b"])
def test_text_after_thousands_of_unclosed_tags_is_read_in_proportion(tag):
    text = read(f"<{tag}>word " * 3000 + "<p hidden>9</p><table><tr><td>250<sup>1</sup><td>End</table>").text
    assert text.split() == ["word"] * 3000 + ["250¹", "End"]
    assert len(text) < 16_000


def test_cells_that_leave_tags_open_do_not_pile_up():
    text = read("<table>" + "<tr><td><em>a<td><em>1" * 1000).text
    assert text == "a  1\n" * 1000


def test_endless_nesting_is_refused():
    with pytest.raises(InputError, match="a.html: is too large: .* tags inside each other"):
        read("<div>" * 30_000 + "a")


def test_one_long_cell_does_not_widen_every_row():
    text = read(f"<table><tr><td>{'long ' * 5000}<td>1" + "<tr><td>a<td>2" * 1000).text
    assert text.endswith("long\t1\n" + "a\t2\n" * 1000)


def test_text_after_a_huge_picture_is_read_and_the_picture_is_named():
    document = read(f"a <img src='data:image/png;base64,{'A' * 11_000_000}'> b")
    assert document.text == "a b"
    assert "not read: 1 large picture" in document.warnings[0]


def test_much_hidden_text_is_named_and_a_hidden_menu_is_not():
    assert read(f"Total<nav hidden>Home</nav><script>{'x' * 500}</script>").warnings == ()
    assert "500 characters of hidden text" in read(f"Total<p hidden>{'x' * 500}").warnings[0]


def test_logos_and_tracking_pixels_raise_no_warning():
    markup = "a<img src=a.png width=200 height=60><img src=b.gif width=1><img src=c.png><iframe src=d width=0 height=0>"
    assert read(markup).warnings == ()


@pytest.mark.parametrize(
    ("text", "declared", "saved_as"),
    [
        ("Łódź, należność 5 zł", "iso-8859-2", "iso-8859-2"),
        ("Счёт на оплату", "ISO-8859-5", "iso-8859-5"),
        ("Prix 5 €", "iso-8859-15", "iso-8859-15"),
        ("Città è 5 £", "iso-8859-1", "iso-8859-1"),
        ("Café Müller", "iso-8859-1", "utf-8"),
        ("Café Müller", "iso-8859-1", "utf-16"),
        ("Rechnung für Herrn Groß, Straße 5, Köln: 12,50 €", "iso-8859-1", "cp1252"),
    ],
)
def test_a_declared_encoding_holds_unless_the_bytes_show_another(text, declared, saved_as):
    page = f'<meta http-equiv="Content-Type" content="text/html; charset={declared}"><p>{text}</p>'
    assert Document.from_bytes(page.encode(saved_as), "a.html").text.strip() == text
