"""A small chat page on the AI SDK's stream. It loads nothing from elsewhere, and writes all text as text."""

from __future__ import annotations

import html
from importlib.resources import files

from starlette.responses import Response
from starlette.routing import Route

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}


def page_routes(title: str) -> list[Route]:
    colours = files("axar").joinpath("_web", "colours.css").read_text("utf-8")
    return [
        _route("/", _source("chat.html").replace("{title}", html.escape(title)), "text/html"),
        _route("/chat.css", colours + _source("chat.css"), "text/css"),
        _route("/chat.js", "\n".join(map(_source, ["draw.js", "stream.js", "chat.js"])), "text/javascript"),
    ]


def _route(path: str, content: str, media_type: str) -> Route:
    return Route(path, lambda request: Response(content, headers=_HEADERS, media_type=media_type))


def _source(name: str) -> str:
    return files(__package__).joinpath("web", name).read_text("utf-8")
