from datetime import date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axar import Document
from axar.extraction._matching.characters import INVISIBLE
from axar.extraction._matching.finder import Finder
from tests.support.shared import rows


def found(value, text):
    return [text[start:end] for start, end in Finder(Document(text), [value]).places(value)]


@pytest.mark.parametrize(
    ("value", "text", "span"),
    [
        ("Acme Trading, Ltd.", "from ACME\n  TRADING LTD today", "ACME\n  TRADING LTD"),
        ("(M) Sdn. Bhd.", "Popular (M) SDN BHD.", "(M) SDN BHD."),
        ("Café", "😀 the Cafe\u0301 there", "Cafe\u0301"),
        ("Cafe\u0301", "CAFÉ", "CAFÉ"),
        ("Strasse 5", "ẞ Straße 5,", "Straße 5"),
        ("office", "the oﬃce", "oﬃce"),
        ("ABC 123", "ＡＢＣ１２３", "ＡＢＣ１２３"),
        ("istanbul", "İSTANBUL", "İSTANBUL"),
        ("O'Neil", "O’Neil’s", "O’Neil"),
        ("Acme", "Acme™ glue", "Acme"),
        ("international", "inter-\nnational", "inter-\nnational"),
        ("東京タワー", "昨日東京ﾀﾜｰへ", "東京ﾀﾜｰ"),
        ("서울", "서울에서", "서울"),
        ("москва", "г. МОСКВА", "МОСКВА"),
        ("القاهرة", "نحن بالقاهرة", "القاهرة"),
        ("दिल्ली", "नई दिल्ली में", "दिल्ली"),
        ("12 m2", "12 m²", "12 m²"),
        ("NO.53, 55, 57", "NO.53 55,57 &", "NO.53 55,57"),
        ("Jalan 7/4", "JALAN 7/4,81200 JOHOR", "JALAN 7/4"),
        ("DE89370400440532013000", "DE89 3704 0044 0532 0130 00", "DE89 3704 0044 0532 0130 00"),
        ("555-123-4567", "(555) 123 4567", "555) 123 4567"),
        ("25-12-2018", "25/12/2018 8:13", "25/12/2018"),
        ("1234.50", "$1,234.50", "1,234.50"),
        ("9.00", "RM9.00", "9.00"),
        ("RM 9.00", "RM9.00", "RM9.00"),
        ("-5.59", "disc -5.59", "-5.59"),
        ("👍", "ok 👍", "👍"),
    ],
)
def test_a_string_is_found_in_another_spelling(value, text, span):
    assert found(value, text) == [span]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("", "anything"),
        (" ", "any thing"),
        ("Ann", "Joanna and Annie"),
        ("Cafe", "Cafe\u0301"),
        ("Cafe", "Café"),
        ("दिल", "दिल्ली"),
        ("81750 Johor", "81760 Johor"),
        ("Lot 12", "Lot 123"),
        ("Lot 12", "Lot 12A"),
        ("999", "1999.00"),
        ("199", "1999"),
        ("1999", "19.99"),
        ("total 15.0", "total 1.50"),
        ("total 1234567", "total 12345.67"),
        ("total 1.50", "total 1 50"),
        ("Unit 123 Main St", "Unit 1, 23 Main St"),
        ("234.50", "1,234.50"),
        ("234,50", "1 234,50"),
        ("12/2018", "25/12/2018"),
        ("25/12/20", "25/12/2018"),
        ("1/12/2018", "11/2/2018"),
        ("INV-2024", "INV-2024-001"),
        ("5.59", "disc -5.59"),
        ("5", "at -5 degrees"),
        ("5", "about .5"),
        ("balance -5", "balance 5"),
        ("9.00", "at 9:00"),
        ("$9.00", "€9.00"),
        ("102", "10²"),
        ("A+", "A-"),
    ],
)
def test_a_different_string_is_not_found(value, text):
    assert found(value, text) == []


@pytest.mark.parametrize(
    ("value", "text", "span"),
    [
        ("1234.5", "sum 1,234.50.", "1,234.50"),
        ("1234.5", "1.234,50 €", "1.234,50"),
        ("1234.5", "1 234,5", "1 234,5"),
        ("1234.5", "1\u00a0234,5", "1\u00a0234,5"),
        ("1234.5", "CHF 1’234.50", "1’234.50"),
        ("1234567", "12,34,567", "12,34,567"),
        ("1234567", "1.234.567", "1.234.567"),
        ("1234.5", "١٬٢٣٤٫٥", "١٬٢٣٤٫٥"),
        ("1200", "合計１，２００円", "１，２００"),
        ("9", "RM9.00", "9.00"),
        ("53", "NO.53", "53"),
        ("60.31", "TOTAL....60.31", "60.31"),
        ("5", "TOTAL-----5.00", "5.00"),
        ("0.5", "about .5 kg", ".5"),
        ("0.0015", "1.5e-3", "1.5e-3"),
        ("-12", "(12.00)", "(12.00)"),
        ("-12", "($12.00)", "($12.00)"),
        ("12", "the fee (12.00)", "12.00"),
        ("-5", "−5 °C", "−5"),
        ("-5", "-RM 5.00", "-RM 5.00"),
        ("-5", "$-5", "-5"),
        ("-5", "RM-5.00", "-5.00"),
        ("-5", "5.00-\n", "5.00-"),
        ("-5", "Discount: - 5.00", "- 5.00"),
        ("5", "Tea - 5.00", "5.00"),
        ("123", "SKU-123", "123"),
        ("20", "10-20 days", "20"),
        ("20", "$10-$20", "20"),
        ("9.99", "Widget,2024-07-09,2,9.99", "9.99"),
        ("150", "Widget 2 150.00", "150.00"),
        ("2", "Beratung 2 150,00 300,00", "2"),
        ("3400000", "$3.4 million", "3.4 million"),
        ("3400000", "$3.4M", "3.4M"),
        ("1500000000", "1,5 Mrd. Euro", "1,5 Mrd"),
        ("5000", "5k", "5k"),
        ("5", "5m long", "5"),
        ("1.5", "1½ cups", "1½"),
        ("2.25", "2 ¼ cups", "2 ¼"),
        ("0.5", "½ cup", "½"),
        ("1234", "1.234", "1.234"),
        ("1.234", "1.234", "1.234"),
        ("1234", "1.234 and 5,50", "1.234"),
        ("5.5", "5,50 and 1.25", "5,50"),
    ],
)
def test_a_number_is_found_by_value(value, text, span):
    assert found(Decimal(value), text) == [span]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("999", "1999.00"),
        ("9999", "1999.00"),
        ("0", "1999.00"),
        ("199900", "1999.00"),
        ("3", "$3,400"),
        ("400", "$3,400"),
        ("500", "1,200/1,500"),
        ("50", "5,50-4,50"),
        ("234.5", "1 234,5"),
        ("500", "12 500 people"),
        ("1", "1 000.00"),
        ("234.5", "1\u202f234.50"),
        ("5", "-5"),
        ("5", "-$5.00"),
        ("5", "5.00-"),
        ("5", ".5"),
        ("-5", "5"),
        ("-20", "10-20"),
        ("-6", "5.00 - 6.00"),
        ("-123", "SKU-123"),
        ("12", "25/12/2018"),
        ("2018", "2018-12-25"),
        ("25.12", "25.12.2018"),
        ("13", "8:13:39"),
        ("1234", "555-1234"),
        ("1.234", "1,234 and 5.50"),
        ("9000", "9.000 and 0.00"),
        ("500", "0.500"),
        ("1", "1½ cups"),
        ("5000000", "5 m long"),
        ("5000", "5kg"),
        ("12345678901234567890123456789012", "12345678901234567890123456789013"),
    ],
)
def test_a_different_number_is_not_found(value, text):
    assert found(Decimal(value), text) == []


@given(st.integers(1, 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]), st.data())
def test_an_amount_is_found_and_no_change_of_a_digit_is(cents, marks, data):
    value = Decimal(cents).scaleb(-2)
    written = f"{value:,}".translate(str.maketrans(",.", marks))
    at = data.draw(st.integers(0, len(str(cents)) - 1))
    digit = data.draw(st.sampled_from("0123456789".replace(str(cents)[at], "")))
    changed = Decimal(str(cents)[:at] + digit + str(cents)[at + 1 :]).scaleb(-2)
    assert found(value, f"Total {written} due") == [written]
    assert found(changed, f"Total {written} due") == found(-value, f"Total {written} due") == []


@given(st.text(), st.text(min_size=1).filter(lambda value: INVISIBLE.sub("", value).strip()), st.text())
def test_any_line_of_a_text_is_found(before, value, after):
    assert found(value, f"{before} x\n{value}\nx {after}")


@pytest.mark.parametrize(
    "written",
    [
        *("2024-07-09", "2024/7/9", "09/07/2024", "7/9/2024", "09.07.24", "9. 7. 2024", "20240709", "09072024"),
        *("9 July 2024", "9th of July, 2024", "July 9, 2024", "Jul. 9th 2024", "09-JUL-24", "09JUL2024", "2024-Jul-09"),
        *("9. Juli 2024", "9 juillet 2024", "9 de julio de 2024", "9 июля 2024", "9 lipca 2024", "9 जुलाई 2024"),
        *("2024年7月9日", "2024년 7월 9일", "٠٩/٠٧/٢٠٢٤", "9\nJuly\n2024", "9th day of July, 2024"),
    ],
)
def test_a_date_is_found_by_value(written):
    text = f"Room 3 on {written} 10:30, paid"
    assert found(date(2024, 7, 9), text) == [written]
    for wrong in (date(2024, 7, 19), date(2024, 6, 9), date(2023, 7, 9), date(9702, 7, 9), date(1924, 7, 9)):
        assert found(wrong, text) == []


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2024, 7, 9), "19 July 2024"),
        (date(2024, 7, 1), "July 2024"),
        (date(2024, 7, 20), "July 2024"),
        (date(2020, 7, 9), "09/07/2024"),
        (date(2024, 7, 9), "9 apples 2024"),
        (date(2024, 7, 9), "10.9.7.24"),
        (date(2024, 7, 9), "9.7.24.1"),
        (date(2010, 7, 9), "9 July 10:30"),
        (date(2024, 1, 2), "01/02/2024 to 25/02/2024"),
        (date(2024, 2, 1), "01/02/2024 to 02/25/2024"),
        (datetime(2024, 7, 9, 8, 13), "9 July 2024 8:13 PM"),
        (time(13, 39), "8:13:39"),
    ],
)
def test_a_different_date_is_not_found(value, text):
    assert found(value, text) == []


@pytest.mark.parametrize(
    ("value", "text", "span"),
    [
        (datetime(2018, 12, 25, 20, 13, 39), "on 25/12/2018 8:13:39 PM.", "25/12/2018 8:13:39 PM"),
        (datetime(2018, 12, 25, 20, 13), "2018-12-25T20:13:00Z", "2018-12-25T20:13:00"),
        (datetime(2018, 12, 25, 15), "at 3pm on 25 Dec 2018", "3pm on 25 Dec 2018"),
        (datetime(2018, 12, 25), "25 Dec 2018", "25 Dec 2018"),
        (time(0, 5), "99:99 or 12:05 am", "12:05 am"),
        (date(1955, 3, 14), "born 14/03/55", "14/03/55"),
        (date(2024, 2, 28), "01/02/2024-28/02/2024", "28/02/2024"),
        (date(2024, 2, 1), "01.02.2024-28.02.2024", "01.02.2024"),
        (date(2024, 2, 28), "2024-02-01/2024-02-28", "2024-02-28"),
    ],
)
def test_times_and_ranges_are_found(value, text, span):
    assert found(value, text) == [span]


def test_the_labels_of_real_receipts_are_found():
    located = [bool(found(label, row["text"])) for row in rows("receipts") for label in row["labels"].values()]
    assert sum(located) / len(located) >= 0.97


@pytest.mark.parametrize("written", ["A", "A+", "A-", "A−", "A#", "A++"])
@pytest.mark.parametrize("value", ["A", "A+", "A-", "A#", "A++"])
def test_the_sign_of_a_grade_counts(value, written):
    assert found(value, f"Rated {written}, stable") == [written] * (value == written.replace("−", "-"))


@pytest.mark.parametrize("written", ["July 8–10, 2024", "Jul. 8th to 10th, 2024", "8-10 July 2024", "8.–10. Juli 2024"])
def test_a_range_of_days_holds_its_ends_alone(written):
    days = [date(2024, 7, day) for day in (8, 9, 10)] + [date(2010, 7, 8)]
    assert [len(found(day, f"Held {written} in Oslo")) for day in days] == [1, 0, 1, 0]


def test_a_date_is_found_around_its_time():
    assert found(datetime(2024, 7, 9, 10), "Date: Tue Jul  9 10:00:00 2024 +0200") == ["Jul  9 10:00:00 2024"]


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("-R$\u00a01.234,00", ["-1234"], ["1234"]),
        ("-￥1,234", ["-1234"], ["1234"]),
        ("-Rp1.234", ["-1234"], ["1234"]),
        ("-kr 5,00", ["-5"], ["5"]),
        ("-$\t12.00", ["-12"], ["12"]),
        ("CHF-1’234.50", ["-1234.5"], ["1234.5"]),
        ("KWD 12.500-", ["-12.5"], ["12.5"]),
        ("12,50 €-", ["-12.5"], ["12.5"]),
        ("¥1,234-", ["1234", "-1234"], []),
        ("(1.234,00 zł)", ["1234", "-1234"], []),
        ("▲1,200", ["1200", "-1200"], []),
        ("45.00 DR", ["45", "-45"], []),
        ("45.00\tCR", ["45", "-45"], []),
        ("45.00 CR", ["45", "-45"], ["450000000"]),
        ("(W33)", ["33"], ["-33"]),
        ("SR 100100000006- Pen", ["100100000006"], ["-100100000006"]),
        ("5.00 EUR-\n12", ["-5", "12"], ["-12"]),
        ("40MM 2K", ["40", "2"], ["40002000"]),
        ("CUP-3.50", ["3.5", "-3.5"], []),
        ("(5kg)", ["5"], ["-5"]),
        ("-数量5", ["5"], ["-5"]),
        ("1,200億3,000万", ["120030000000"], ["3000", "120000030000"]),
        ("3.4M円", ["3400000"], []),
        ("45.00 Dr. Smith", ["45"], ["-45"]),
        ("-Tea 5.00", ["5"], ["-5"]),
        ("45,- €", ["45"], ["-45"]),
        ("1,000- to 2,000-page books", ["1000", "2000"], ["-1000", "-2000"]),
        ("$10-$20", ["10", "20"], ["-10", "-20"]),
        ("\u200f-\u200e1,2\u00ad34.5\u200b0", ["-1234.5"], ["1234.5", "34.5", "0"]),
        ("1億2000万", ["120000000"], ["1", "2000", "100000000", "20000000"]),
        ("2千500万円", ["25000000"], ["2000", "5000000"]),
        ("1万2000円", ["12000"], ["10000", "2000"]),
        ("1억 2천만 원", ["120000000"], ["100000000", "20000000"]),
        ("3.5万亿", ["3500000000000"], ["35000"]),
        ("5千克", ["5"], ["5000"]),
        ("2.5 crore", ["25000000"], []),
        ("2 crore 50 lakh", ["25000000"], ["20000000", "5000000"]),
        ("1.2 lakh crore", ["1200000000000"], ["120000"]),
        ("3,5 Millionen", ["3500000"], []),
        ("-2 mil millones", ["-2000000000"], ["-2000", "2000000000"]),
        ("1,5 млрд руб.", ["1500000000"], []),
        ("5 million 2024", ["5000000", "2024"], ["5002024"]),
        ("5 mm", ["5"], ["5000000"]),
        ("4471902/17.03.2025", ["4471902"], ["17", "2025"]),
        ("20180428/191204", ["20180428", "191204"], []),
        ("19.99/29.99", ["19.99", "29.99"], []),
        ("1\t234\tmillion", ["1", "234"], ["1234", "234000000"]),
        ("$250¹", ["250"], ["2501", "1"]),
        ("$250^1", ["250"], ["2501", "1"]),
    ],
)
def test_a_number_has_its_whole_sign_and_scale(text, right, wrong):
    assert [value for value in right + wrong if found(Decimal(value), text)] == right


@pytest.mark.parametrize(
    ("value", "text", "span"),
    [
        (date(2023, 4, 4), "Issued 03/20/2023. Due 04/04/2023", "04/04/2023"),
        (date(2025, 3, 17), "4471902/17.03.2025", "17.03.2025"),
        (date(2025, 3, 17), "17/03/2025/4471902", "17/03/2025"),
        (datetime(2018, 4, 28, 19, 12, 4), "20180428/191204", "20180428/191204"),
        (datetime(2018, 5, 26, 15, 16), "26-05-201815:16", "26-05-201815:16"),
        (date(2025, 3, 17), "\u200f17\u200f/3\u200f/2025", "17\u200f/3\u200f/2025"),
        (date(2024, 10, 21), "21. listopada 2024.", "21. listopada 2024"),
        (date(2024, 11, 21), "21 listopada 2024", "21 listopada 2024"),
        (time(14, 25), "2:25\u202fPM", "2:25\u202fPM"),
        (time(14, 25), "2024. 7. 9. PM 2:25", "PM 2:25"),
        (time(9), "8:30 PM 9:00", "9:00"),
        (time(14, 25), "下午2:25", "下午2:25"),
        (time(14, 25), "午後2時25分", "午後2時25分"),
        (time(14, 25), "2:25-3:00 pm", "2:25"),
        (time(14, 25), "9:00, kl. 14.25", "14.25"),
        ("4471902", "4471902/17.03.2025", "4471902"),
        ("17.03.2025", "4471902/17.03.2025", "17.03.2025"),
        ("4471902/17.03.2025", "4471902/17.03.2025", "4471902/17.03.2025"),
        ("26-05-2018", "26-05-201815:16", "26-05-2018"),
        ("1234.50", "\u202a1,2\u200b34.50\u202c", "1,2\u200b34.50"),
        ("Acme", "Acme¹ sells", "Acme"),
    ],
)
def test_neighbours_and_invisible_marks_hide_nothing(value, text, span):
    assert found(value, text) == [span]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (time(2, 25), "2:25\u202fPM"),
        (time(2, 25), "2.25 p. m."),
        (time(21), "上午9:00 下午2:00"),
        (time(22, 30), "10:30 SN 4471"),
        (time(16, 50), "Total 16.50, cash 50.00"),
        (time(9), "Total $9.00"),
        (time(12, 5, 24), "12.05.24"),
        (date(2024, 5, 5), "5\tMay 2024"),
        ("inter", "inter\u00adnational"),
        ("234", "1\u200b234"),
        ("1,234", "1\t234"),
        ("12345678", "1234\t5678"),
        ("12500001", "1250000^1"),
        ("12 m", "12 m²"),
    ],
)
def test_parts_and_joined_neighbours_are_not_found(value, text):
    assert found(value, text) == []
