import base64
import sys
from email.message import EmailMessage

import openpyxl
import pytest

from axar.documents import Document, Word
from axar.errors import InputError
from tests.support.office import picture, saved, word

LETTER = word("<w:p><w:r><w:t>Due 30.00</w:t></w:r></w:p>")
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
HEAD = "Subject: Bill\n\n"


def mail(text="See below", html=None):
    message = EmailMessage()
    message["Subject"] = "Bill"
    message.set_content(text)
    if html is not None:
        message.add_alternative(html, subtype="html")
    return message


def attach(message, data, name, media_type="application/octet-stream", **options):
    message.add_attachment(data, *media_type.split("/"), filename=name, **options)
    return message


def read(message, **options):
    return Document.from_bytes(bytes(message), "a.eml", **options)


@pytest.fixture
def ocr():
    def ocr(png):
        ocr.calls += 1
        return [Word("Total", 0.1, 0.1, 0.3, 0.2, 0.99)]

    ocr.calls = 0
    return ocr


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\nFrom jo@example.com Tue Mar  4 14:05:09 2025\n{text}".encode(),
        lambda text: text.replace("utf-8\n", "us-ascii\n").encode(),
        lambda text: text.replace("utf-8\n", "iso-8859-1\n").encode(),
        lambda text: text.replace("utf-8\n", "x-nonsense\n").encode(),
        lambda text: text.replace("utf-8\n", "iso-8859-1\n").encode("cp1252"),
        lambda text: text.encode("cp1252"),
    ],
)
def test_a_mail_reads_the_same_however_it_was_saved(save):
    text = (
        "Received: from far away\nSubject: =?utf-8?q?Gr=C3?=\n =?utf-8?b?vMOfZQ==?= und\n Rechnung\n"
        "From: Jürgen Müller <jo@example.com>\nDate: Tue, 4 Mar 2025 14:05:09 +0100\n"
        "Content-Type: text/plain; charset=utf-8\n\nDer Betrag für die Lieferung nach Köln: 12,50 €\n"
    )
    assert read(save(text)).text == (
        "From: Jürgen Müller <jo@example.com>\nDate: Tue, 4 Mar 2025 14:05:09 +0100\nSubject: Grüße und Rechnung\n\n"
        "Der Betrag für die Lieferung nach Köln: 12,50 €"
    )


def test_spaces_after_a_header_change_nothing():
    assert read(b"Subject: Bill \nContent-Transfer-Encoding: base64 \n\nSGk=").text == HEAD + "Hi"


def test_a_file_name_may_be_given_twice():
    head = b"Content-Disposition: attachment; filename*=utf-8''%C3%A9.txt; filename*0*=utf-8''%C3%A9; filename*1=.txt"
    assert read(head + b"\n\nHi").text == "Attachment: é.txt\nHi"


def test_malformed_headers_are_shown_as_they_are():
    text = read(b'To: "a <@>,,:;\nSubject: =?x?q?a=00b?= and =?utf-8?b?A?=\n\nHi').text
    assert text == 'To: "a <@>,,:;\nSubject: ab and =?utf-8?b?A?=\n\nHi'


@pytest.mark.parametrize(
    ("plain", "html", "text"),
    [
        ("Tea 5.00 https://example.com/a/long/link/1234", "<table><td>Tea<td>5.00</table>", "Tea\t5.00"),
        (
            "Open this mail in a browser that shows HTML",
            "<p>Total 5.00 is due by Friday",
            "Total 5.00 is due by Friday",
        ),
        ("Total 5.00 is due", "<p>See the text version", "Total 5.00 is due"),
        ("Hello", "<img src=https://example.com/a.png>", "Hello"),
        ("Hello", "", "Hello"),
    ],
)
def test_the_alternative_with_the_content_is_read_once(plain, html, text):
    assert read(mail(plain, html)).text == HEAD + text


def test_flowed_lines_are_joined():
    head = b"Content-Type: text/plain; format=flowed; delsp=yes\n\n"
    text = read(head + b"IBAN DE89 \n3704 is  \nours\n> old  \n> text\n From us\n-- \nJo").text
    assert text == "IBAN DE893704 is ours\n> old text\nFrom us\n-- \nJo"


def test_attachments_are_read_under_their_names():
    book = openpyxl.Workbook()
    book.active.append(["Tea", 5])
    message = attach(mail(), LETTER, "Bill 12.03", WORD_TYPE)
    attach(message, saved(book), "../Übersicht.xlsx")
    message.add_attachment("é;1", subtype="csv", charset="cp850", filename="a.csv")
    message.add_attachment(attach(mail("Forwarded"), b"inner", "b.txt"))
    attach(message, b"signed", "smime.p7s", "application/pkcs7-signature")
    document = read(message)
    assert document.text.split("\n\n")[2:] == [
        "Attachment: Bill 12.03\nDue 30.00",
        "Attachment: Übersicht.xlsx\nSheet: Sheet\nTea\t5",
        "Attachment: a.csv\né;1",
        "Attachment: unnamed.eml\nSubject: Bill",
        "Forwarded",
        "Attachment: b.txt\ninner",
    ]
    assert (document.pages, document.warnings) == ([], ())


def test_a_forwarded_mail_may_be_encoded():
    head = b"Content-Type: message/rfc822; name=old.eml\nContent-Transfer-Encoding: base64\n\n"
    assert read(head + base64.encodebytes(bytes(mail()))).text == f"Attachment: old.eml\n{HEAD}See below"


def test_an_attachment_with_pages_keeps_its_boxes(ocr):
    message = attach(mail(), picture(300, 300), "scan", "image/png")
    document = read(attach(message, b"later", "b.txt"), reader=ocr)
    assert document.text == f"{HEAD}See below\n\nAttachment: b.txt\nlater\n\nAttachment: scan\nTotal"
    span = document.span(len(document) - 5, len(document))
    assert (span.page, span.boxes[0].left) == (1, 0.1)
    assert document.span(0, 7).page is None


@pytest.mark.parametrize(
    ("size", "name", "shown", "is_read", "warnings"),
    [
        ((300, 80), "image001.png", "", False, 0),
        ((1200, 600), "acme-logo.png", "", False, 0),
        ((1200, 600), "image001.png", "width=150", False, 0),
        ((600, 200), "image001.png", "", False, 1),
        ((500, 1000), "image001.png", "width=300", True, 0),
    ],
)
def test_a_pasted_photo_is_read_and_a_logo_is_not(ocr, size, name, shown, is_read, warnings):
    message = mail(html=f"<p>See below<img src='cid:a@b' {shown}>")
    message.get_body().add_related(picture(*size), "image", "png", cid="<a@b>", filename=name)
    document = read(message, reader=ocr)
    assert ("Total" in document, ocr.calls > 0, len(document.warnings)) == (is_read, is_read, warnings)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"%PDF-cut", "is broken"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "is encrypted"),
        ("a.zip", b"PK", "its format is not supported"),
        ("a.txt", b"", "is empty"),
        ("a.xlsx", b"PK", "axar[xlsx] is not installed"),
    ],
)
def test_an_unreadable_attachment_is_a_warning(name, data, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    document = read(attach(attach(mail(), data, name), b"fine", "b.txt"))
    assert document.text == f"{HEAD}See below\n\nAttachment: b.txt\nfine"
    [warning] = document.warnings
    assert warning.startswith(f"a.eml: attachment {name!r} was not read: {cause}")


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_MAIL_DEPTH", 1, "inside more than 1"), ("MAX_ATTACHMENTS", 2, "limit of 2 attachments")],
)
def test_limits_hold_across_forwarded_mails(limit, value, cause, monkeypatch):
    monkeypatch.setattr(f"axar.documents._limits.{limit}", value)
    message = attach(mail(), b"deepest", "a.txt")
    for _ in range(2):
        message = attach(mail(), bytes(message), "old.eml")
    document = read(message)
    assert "deepest" not in document
    assert cause in document.warnings[0]


def test_attachments_share_the_limit_on_unpacked_size(monkeypatch):
    monkeypatch.setattr("axar.documents._limits.MAX_UNPACKED_BYTES", 2**20)
    document = read(attach(attach(mail(), LETTER, "a.docx"), LETTER, "b.docx"))
    assert document.text.count("Due 30.00") == 1
    assert "'b.docx' was not read: takes the mail over the limit of 1 MiB" in document.warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\na\n" * 2000, "limit of 1,000 parts"),
        (b"Subject: a" + b"\n" * 2_000_001, "limit of 2,000,000 lines"),
        (b"Content-Type: message/rfc822\n\n" * 2000, "nested too deeply"),
        (b"Subject: a\nContent-Type: application/pkcs7-mime\n\nMIAG", "is encrypted"),
    ],
    ids=["parts", "lines", "depth", "encrypted"],
)
def test_a_mail_that_cannot_be_read_is_refused(data, cause):
    with pytest.raises(InputError, match=f"a.eml: .*{cause}"):
        read(data)
