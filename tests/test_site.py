"""The manual as a site: its reference is whole, and its search finds a method by the name that programmers type."""

import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.browser import chromium

pytest.importorskip("mkdocs")

ROOT = Path(__file__).parents[1]
# A name that a module exports, as `public_api.txt` spells it. A class's members have one more part after a capital.
EXPORTED = re.compile(r"^axar(?:\.[a-z]+)?\.(\w+)(?:[(:]|$)", re.M)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, env={**os.environ, "PYTHONPATH": str(ROOT)}, check=True)
    return folder


@pytest.fixture
def site_url(site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_reference_has_every_public_name(site):
    sections = json.loads((site / "search/search_index.json").read_text())["docs"]
    anchors = [section["location"].partition("#")[2] for section in sections]
    documented = set(EXPORTED.findall("\n".join(anchors)))
    public = set(EXPORTED.findall((ROOT / "tests/release/public_api.txt").read_text()))
    assert {"Agent", "run_batch", "Limits", "AuthError"} <= public
    assert public - documented == set()


@pytest.mark.browser
def test_the_search_finds_a_method(site_url, tmp_path):
    # The first link is the best page, and the next is its best section. The other sections are folded away.
    best = "document.querySelectorAll('.md-search-result__link')[1]"
    with chromium(tmp_path) as browser:
        for name in ("Agent.run", "Document.load"):
            browser.open(site_url)
            browser.click(".md-search__input")
            browser.press(*name)
            browser.wait_for(f"{best}?.hash === '#axar.{name}' && {best}.checkVisibility()")
