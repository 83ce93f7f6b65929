"""Small PDFs, written by hand. Places are in points from the bottom left of a page of 600 by 800."""

import zlib

HELVETICA = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"


def text(x, y, string, size=10, font="F1", style=""):
    """`style` is operators that go before the string."""
    return f"q BT /{font} {size} Tf {x} {y} Td {style} ({string}) Tj ET Q\n"


def stream(content, entries=""):
    packed = zlib.compress(content if isinstance(content, bytes) else content.encode("cp1252"))
    return f"<< {entries} /Filter /FlateDecode /Length {len(packed)} >>\nstream\n".encode() + packed + b"\nendstream"


class Pdf:
    def __init__(self):
        self.objects = [None, None]
        self.pages = []
        self.catalog = ""
        self.fonts = f"/F1 {self.add(HELVETICA)} /Mono {self.add(HELVETICA.replace('Helvetica', 'Courier'))}"
        self.drawings = ""

    def add(self, body):
        """Gives a reference to the new object."""
        self.objects.append(body)
        return f"{len(self.objects)} 0 R"

    def font(self, name, meanings):
        """A font in which each letter that is a key of `meanings` stands for its value."""
        pairs = [f"<{ord(code):02x}> <{as_hex(meaning)}>" for code, meaning in meanings.items()]
        cmap = f"1 begincodespacerange <00> <ff> endcodespacerange {len(pairs)} beginbfchar {' '.join(pairs)} endbfchar"
        font = f"<< /Type /Font /Subtype /Type1 /BaseFont /Times-Roman /ToUnicode {self.add(stream(cmap))} >>"
        self.fonts += f" /{name} {self.add(font)}"

    def picture(self, name, image):
        """A Pillow image, for `placed`."""
        entries = f"/Subtype /Image /Width {image.width} /Height {image.height} /ColorSpace /DeviceGray"
        self.drawings += f" /{name} {self.add(stream(image.convert('L').tobytes(), f'{entries} /BitsPerComponent 8'))}"

    def page(self, content, entries=""):
        size = "" if "MediaBox" in entries else "/MediaBox [0 0 600 800]"
        resources = f"/Resources << /Font << {self.fonts} >> /XObject << {self.drawings} >> >>"
        contents = f"/Contents {self.add(stream(content))}"
        self.pages.append(self.add(f"<< /Type /Page /Parent 2 0 R {size} {resources} {contents} {entries} >>"))
        return self

    def __bytes__(self):
        self.objects[0] = f"<< /Type /Catalog /Pages 2 0 R {self.catalog} >>"
        self.objects[1] = f"<< /Type /Pages /Count {len(self.pages)} /Kids [{' '.join(self.pages)}] >>"
        data = bytearray(b"%PDF-1.7\n")
        table = f"xref\n0 {len(self.objects) + 1}\n0000000000 65535 f \n"
        for number, body in enumerate(self.objects, 1):
            table += f"{len(data):010} 00000 n \n"
            data += b"%d 0 obj\n%b\nendobj\n" % (number, body if isinstance(body, bytes) else body.encode("latin-1"))
        trailer = f"trailer\n<< /Size {len(self.objects) + 1} /Root 1 0 R >>\nstartxref\n{len(data)}\n%%EOF\n"
        return bytes(data) + (table + trailer).encode()


def as_hex(string):
    return string.encode("utf-16-be", "surrogatepass").hex()


def placed(name, x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm /{name} Do Q\n"


def one_page(content, entries=""):
    return bytes(Pdf().page(content, entries))
