import pytest
from pydantic import TypeAdapter

from axar import Attachment
from axar.errors import InputError


@pytest.mark.parametrize(
    "name, media_type",
    [("A.JPG", "image/jpeg"), ("b.webp", "image/webp"), ("c #1.wav", "audio/wav"), ("d.mp4", "video/mp4")],
)
def test_the_extension_gives_the_type(tmp_path, name, media_type):
    (tmp_path / name).write_bytes(b"x")
    assert Attachment.from_path(tmp_path / name) == Attachment(media_type, b"x", name=name)


def test_a_url_is_named_by_its_path():
    linked = Attachment.from_url("https://example.com/a/my%20scan.pdf?next=/b.png#c")
    assert (linked.media_type, linked.name, linked.data) == ("application/pdf", "my scan.pdf", None)
    assert Attachment.from_dict(TypeAdapter(Attachment).dump_python(linked, mode="json")) == linked


@pytest.mark.parametrize(
    "make, problem",
    [
        (lambda: Attachment("image/png"), "needs data or a URL"),
        (lambda: Attachment.from_bytes(b"", "image/png"), "is empty"),
        (lambda: Attachment.from_bytes("a.png", "image/png"), "got str"),
        (lambda: Attachment.from_bytes(b"x", "png"), "not a media type"),
        (lambda: Attachment.from_url("file:///a.png"), "must be http"),
        (lambda: Attachment.from_url("https://example.com"), "Pass media_type"),
        (lambda: Attachment.from_path("missing.png"), "missing.png: cannot be read"),
        (lambda: Attachment.from_path("a\0.png"), "cannot be read"),
        (lambda: Attachment.from_path("."), "cannot be read|is empty"),
    ],
)
def test_what_cannot_be_attached_is_named(make, problem):
    with pytest.raises(InputError, match=problem):
        make()


def test_the_size_limit_is_checked_before_reading(tmp_path):
    with (tmp_path / "big.mp4").open("wb") as big:
        big.truncate(2**40)
    with pytest.raises(InputError, match="big.mp4: is over the 50 MiB limit"):
        Attachment.from_path(tmp_path / "big.mp4")
    assert len(Attachment.from_bytes(bytes(50 * 2**20), "video/mp4").data) == 50 * 2**20
