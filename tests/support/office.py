"""Small Word, Excel and PowerPoint files, made in memory."""

import io
from zipfile import ZIP_DEFLATED, ZipFile

import docx


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def with_part(data, name, change):
    """The archive with `change` applied to the text of one part, which need not exist."""
    file = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as old, ZipFile(file, "w", ZIP_DEFLATED) as new:
        for other in old.namelist():
            if other != name:
                new.writestr(other, old.read(other))
        new.writestr(name, change(old.read(name).decode() if name in old.namelist() else ""))
    return file.getvalue()


def word(body, styles=""):
    """A .docx with this XML as its body."""
    data = with_part(
        saved(docx.Document()), "word/document.xml", lambda xml: xml.replace("<w:body>", f"<w:body>{body}")
    )
    return with_part(data, "word/styles.xml", lambda xml: xml.replace("</w:styles>", f"{styles}</w:styles>"))


def picture(width, height):
    from PIL import Image

    file = io.BytesIO()
    Image.new("RGB", (width, height), "white").save(file, "PNG")
    return file.getvalue()
