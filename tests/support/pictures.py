"""Pictures of text, in the font that comes with Pillow."""

import io

from PIL import Image, ImageDraw, ImageFont


def printed(text, size=(420, 130), at=(20, 15), points=24, spacing=12):
    page = Image.new("RGB", size, "white")
    write(page, text, at, points, spacing)
    return page


def write(page, text, at, points=24, spacing=12):
    ImageDraw.Draw(page).text(at, text, "black", ImageFont.load_default(points), spacing=spacing)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))
