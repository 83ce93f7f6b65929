"""Showing the model the pages of a document, beside its text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from axar._attachment import Attachment
from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run, track_of
from axar._stored import identities
from axar._threads import in_thread
from axar.documents._document import Document
from axar.messages import Message

# The most pages in one request. Above 20 pictures, Claude allows only smaller ones.
MOST_PAGES = 20
# In pixels. Providers shrink a larger picture to about this.
_LONGEST_SIDE = 1568


class PageImages(Middleware):
    """Adds the pages to each request, but not to the history. A chunk gets only its own."""

    def _axar_identity(self) -> identities.Identity:
        return identities.page_images()

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        track = track_of(run)
        if track.source is None:
            return await next(run, request)
        if PageImages not in track.state:
            track.state[PageImages] = await in_thread(_images_of, track.source)
        return await next(run, replace(request, messages=_with_images(request.messages, track.state[PageImages])))


def _images_of(source: Document) -> list[Attachment]:
    # As PNG, a few photographed pages would exceed the size that providers allow for a request.
    return [
        Attachment("image/jpeg", picture.encoded("JPEG", _LONGEST_SIDE), name=f"page-{number}.jpg")
        for number, picture in source._pictures().items()
    ]


def _with_images(messages: Sequence[Message], images: Sequence[Attachment]) -> list[Message]:
    """The messages, with the images in the one that holds the text."""
    changed = list(messages)
    for index in reversed(range(len(changed))):
        message = changed[index]
        if images and message.role == "user" and not message.draft:
            changed[index] = replace(message, parts=(*message.parts, *images))
            break
    return changed
