"""Image files as devices save them. A stand-in for OCR tells where the ink is."""

import pickle
import struct
import zlib

import pytest
from PIL import Image, ImageOps

from axar import Document
from axar.documents import Word, _limits
from axar.errors import InputError
from tests.support.pictures import opened, saved

pytestmark = pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")

SIZE = (400, 200)
INK = (40, 20, 200, 60)
SEEN = "400x200:0.1,0.1,0.5,0.3"
ORIENTATION = 0x0112


def page(mode="L", paper=255, ink=0):
    image = Image.new(mode, SIZE, paper)
    image.paste(Image.new(mode, (INK[2] - INK[0], INK[3] - INK[1]), ink), INK[:2])
    return image


def find_ink(png):
    image = opened(png)
    box = image.convert("L").point(lambda grey: 255 * (grey < 128)).getbbox()
    if box is None:
        return []
    edges = [round(edge / side, 1) for edge, side in zip(box, image.size * 2, strict=True)]
    return [Word(f"{image.width}x{image.height}:{','.join(map(str, edges))}", *edges)]


def read(data, name="scan.png", **options):
    return Document.from_bytes(data, name, reader=find_ink, **options)


def tiff(*pages, **options):
    return saved(pages[0], "TIFF", save_all=True, append_images=pages[1:], **options)


def png_that_claims(width, height):
    data = saved(page())
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "AVIF"])
@pytest.mark.parametrize("name", ["scan.jpg", "upload", "invoice.pdf", "notes.txt"])
def test_a_picture_is_known_by_its_signature(format, name):
    document = read(saved(page(), format), name)
    assert (document.pages, document.warnings) == ([SEEN], ())


@pytest.mark.parametrize("text", ["BMW 320d, 1 owner", "GIF89a is a format", "II* is a grade", "RIFF and more"])
def test_text_that_starts_like_a_picture_is_text(text):
    assert read(text.encode(), "notes", encoding="utf-8").text == text


@pytest.mark.parametrize(
    ("image", "format", "options"),
    [
        (page("1", 1), "TIFF", {"compression": "group4"}),
        (page("I;16", 60_000, 9_000), "TIFF", {}),
        (page("I;16B", 60_000, 9_000), "TIFF", {}),
        (page("I;16", 4_000, 600), "PNG", {}),
        (page("F", 1.0, 0.1), "TIFF", {}),
        (page().convert("CMYK"), "JPEG", {}),
        (page().convert("CMYK"), "TIFF", {}),
        (page("LAB", (255, 128, 128), (0, 128, 128)), "TIFF", {}),
        (page().convert("P"), "PNG", {}),
        (page("RGBA", (0, 0, 0, 0), (0, 0, 0, 255)), "PNG", {}),
        (page("LA", (0, 0), (0, 255)), "PNG", {}),
        (page("L", 1, 0).convert("P"), "PNG", {"transparency": 1}),
        (page(), "JPEG", {"dpi": (1, 300)}),
        (page(), "TIFF", {"dpi": (0, 0)}),
    ],
    ids=lambda value: getattr(value, "mode", None),
)
def test_any_kind_of_pixel_is_ink_on_paper(image, format, options):
    assert read(saved(image, format, **options)).text == SEEN


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_exif_says(format, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    data = saved(page(), format, exif=exif)
    [shown] = find_ink(saved(ImageOps.exif_transpose(opened(data))))
    assert read(data).text == shown.text
    assert (shown.text == SEEN) == (orientation == 1)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0"])
def test_a_damaged_exif_block_is_passed_over(format, exif):
    assert read(saved(page(), format, exif=exif)).text == SEEN


def test_the_dots_of_a_fax_are_made_square():
    fax = page().resize((400, 100)).convert("1")
    assert read(tiff(fax, compression="group3", dpi=(200, 100))).text == SEEN
    on_its_side = fax.rotate(90, expand=True)
    assert read(tiff(on_its_side, dpi=(100, 200), tiffinfo={ORIENTATION: 6})).text == SEEN


def test_each_picture_of_a_tiff_is_a_page_and_a_blank_one_is_named():
    document = read(tiff(page(), Image.new("L", SIZE, 255), page().rotate(180)), "fax.tif")
    assert document.pages == [SEEN, "", "400x200:0.5,0.7,0.9,0.9"]
    assert document.warnings == ("fax.tif: no text on page 2. Check whether it is blank.",)
    copy = pickle.loads(pickle.dumps(document))
    assert find_ink(copy.image(3))[0].text == document.pages[2]


def test_the_thumbnail_in_a_tiff_is_no_page():
    thumbnail = page().resize((40, 20))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert read(tiff(page(), thumbnail, page())).pages == [SEEN, SEEN]


def test_the_second_picture_that_a_phone_adds_is_no_page():
    document = read(saved(page(), "MPO", save_all=True, append_images=[page().rotate(180)]))
    assert (document.pages, document.warnings) == ([SEEN], ())


def test_the_rest_of_an_animation_is_named():
    document = read(saved(page(), "GIF", save_all=True, append_images=[page().rotate(180)]))
    assert document.pages == [SEEN]
    assert "only the first frame" in document.warnings[0]


@pytest.mark.parametrize(("size", "drawn"), [((4680, 3000), "2340x1500"), ((600, 9000), "600x9000")])
def test_a_page_is_scaled_down_but_a_till_roll_is_not(size, drawn):
    assert read(saved(page().resize(size), "JPEG")).text.startswith(drawn)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC format is not supported. Export the photo as JPEG"),
        (b"<html>Not found</html>", "is not a picture"),
        (b"\x89PNG", "is broken"),
        (saved(page())[:-60], "is broken.*truncated"),
        (saved(page(), "JPEG")[:-200], "is broken.*truncated"),
        (tiff(page())[:-200], "is broken.*truncated"),
        (saved(Image.new("L", SIZE, 255)), "has no text"),
        (png_that_claims(10_000, 10_000), "has 10,000 by 10,000 pixels, over the limit of 80 million"),
        (png_that_claims(900_000, 900_000), "over the limit of 80 million"),
        (png_that_claims(10, 50_000), "at most 150 times the other"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(data, message):
    with pytest.raises(InputError, match=f"^scan.png: .*{message}"):
        read(data)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
def test_a_fax_that_is_cut_short_never_just_loses_pages():
    data = tiff(*[page("1", 1)] * 3, compression="group4")
    for length in range(8, len(data), 5):
        try:
            document = read(data[:length])
        except InputError:
            continue
        assert document.pages == [SEEN] * 3, length


@pytest.mark.parametrize(("limit", "value"), [("MAX_FRAMES", 1), ("MAX_PIXELS", 100_000)])
def test_all_pages_are_checked_before_any_is_read(monkeypatch, limit, value):
    monkeypatch.setattr(_limits, limit, value)
    seen = []
    with pytest.raises(InputError, match="is too large"):
        Document.from_bytes(tiff(page(), page().resize((800, 400))), "fax.tif", reader=seen.append)
    assert seen == []


def test_a_picture_cannot_be_read_without_ocr():
    with pytest.raises(InputError, match='is a picture, and ocr="never"'):
        read(saved(page()), ocr="never")
