"""Scans that need no OCR engine. Each page is one shade of grey, by which a stand-in reader knows its lines."""

import io
import threading

from PIL import Image

from axar import Document
from axar.documents import Word


def tiff(*shades):
    first, *others = (Image.new("RGB", (120, 160), (shade,) * 3) for shade in shades)
    file = io.BytesIO()
    first.save(file, "TIFF", save_all=True, append_images=others)
    return file.getvalue()


def shade_of(picture):
    return Image.open(io.BytesIO(picture)).convert("L").getpixel((5, 5))


class Pages:
    """A reader, given the text for each shade. A character is 0.01 wide, and a line 0.01 high in every 0.02."""

    def __init__(self, texts, left=0.1, confidence=0.99):
        self.texts = texts
        self.left = left
        self.confidence = confidence
        self.read = []
        self.threads = set()

    def __call__(self, png):
        shade = shade_of(png)
        self.read.append(shade)
        self.threads.add(threading.get_ident())
        for row, line in enumerate(self.texts[shade].splitlines()):
            column = 0
            for word in line.split(" "):
                left = self.left + column / 100
                top = 0.1 + row / 50
                yield Word(word, left, top, left + len(word) / 100, top + 0.01, self.confidence)
                column += len(word) + 1


def scan(*pages, **options):
    """A document with one page for each text. Page 1 has the shade 10, page 2 has 20, and so on."""
    texts = {10 * number: text for number, text in enumerate(pages, 1)}
    return Document.from_bytes(tiff(*texts), "scan.tif", reader=Pages(texts, **options))
