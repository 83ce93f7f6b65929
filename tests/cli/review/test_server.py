import asyncio
import io
import json
import shutil
import signal
import socket
import urllib.request
from email.message import EmailMessage
from pathlib import Path

import pytest
from aiohttp.test_utils import TestClient, TestServer
from PIL import Image
from yarl import URL

from axar.cli._loopback import Guard
from axar.cli._review.server import ReviewServer
from tests.support import pdfs

PDF = pdfs.one_page(pdfs.text(72, 700, "Acme Total 9.50"))
ANSWER = {"shop": "Acme", "total": "9.60"}


@pytest.fixture
def job(run, write):
    write("docs/Acme.pdf", PDF)
    run({"Acme.pdf": (None, ANSWER)})


@pytest.fixture
async def client(job, open_tab):
    guard = Guard()
    tab = open_tab()
    async with TestClient(TestServer(ReviewServer(tab.output, tab.job).application(guard))) as client:
        client.base = f"/{guard.token}/"
        yield client


async def correct(client, text, **headers):
    seen = await (await client.post(client.base + "look", json={})).json()
    change = {"stop": seen["stop"], "version": seen["version"], "action": "type", "path": ["total"], "text": text}
    return await client.post(client.base + "change", json=change, headers=headers)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1.example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
async def test_another_site_gets_nothing(client, headers):
    assert (await client.get(client.base, headers=headers)).status == 403
    assert (await correct(client, "1", **headers)).status == 403
    assert not Path("out.labels.jsonl").exists()


@pytest.mark.parametrize("path", ["/", "/look", "/wrong/", "/wrong/picture/0/1", "/é/"])
async def test_without_the_token_there_is_nothing(client, path):
    response = await client.get(path)
    assert response.status == 403
    assert client.base.strip("/") not in await response.text()


@pytest.mark.parametrize(
    "path", ["invoice.py", "../invoice.py", "picture/..%2Finvoice.py/1", "picture/0/2", "picture/1/1"]
)
async def test_only_the_jobs_pages_are_served(client, path):
    response = await client.get(URL(client.base + path, encoded=True))
    assert response.status in (403, 404, 409)
    assert "Cited" not in await response.text()


async def test_the_page_and_a_picture(client):
    page = await client.get(client.base, headers={"Host": "localhost:9999"})
    assert "default-src 'none'" in await page.text()
    assert page.headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    picture = Image.open(io.BytesIO(await (await client.get(client.base + "picture/0/1")).read()))
    assert (picture.format, picture.height) == ("JPEG", 2000)
    picked = await client.post(
        client.base + "pick", json={"stop": [0, False], "path": ["total"], "area": [1, 0, 0, 1, 1]}
    )
    assert [pick["text"] for pick in await picked.json()] == ["9.50"]


async def test_a_change_is_on_disk_before_the_answer_and_then_in_the_table(client, labels):
    assert (await correct(client, "abc")).status == 422
    assert (await client.post(client.base + "change", data="{")).status == 400
    assert (await correct(client, "9.50")).status == 200
    assert labels()[0]["output"] == {"total": "9.50"}
    async with asyncio.timeout(60):
        while "Acme,9.50" not in Path("out.csv").read_text("utf-8"):
            await asyncio.sleep(0.05)


async def test_a_change_that_cannot_be_saved_says_so(client, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", full_disk)
        response = await correct(client, "9.50")
    assert (response.status, "No space left" in (await response.json())["message"]) == (500, True)
    assert "9.60" in (await (await client.post(client.base + "look", json={})).json())["card"]


def test_a_file_that_has_changed_since_is_shown_as_its_text(job, write, open_tab):
    write("docs/Acme.pdf", pdfs.one_page(pdfs.text(72, 700, "Something else")))
    tab = open_tab()
    assert (tab.texts("card", "//img"), tab.texts("card", "//mark")) == ([], ["Acme", "9.50"])
    assert "has changed or moved" in tab.seen["card"]


def test_the_pages_of_an_attachment_are_drawn(run, write, open_tab):
    mail = EmailMessage()
    mail["From"] = "ada@example.test"
    mail.set_content("See the invoice.")
    mail.add_attachment(PDF, "application", "pdf", filename="invoice.pdf")
    write("docs/From.eml", bytes(mail))
    run({"From.eml": (None, ANSWER)})
    assert open_tab().desk.document(0).drawn(1, 200, 50).startswith(b"\xff\xd8")


def post(address, name, data):
    request = urllib.request.Request(address + name, json.dumps(data).encode())
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def test_a_kill_loses_nothing_and_the_job_can_be_moved(job, start_review, folder):
    first = start_review()
    assert first.address.startswith("http://127.0.0.1:")
    seen = post(first.address, "look", {})
    post(first.address, "change", seen | {"action": "type", "path": ["total"], "text": "9.50"})
    first.kill()

    shutil.copytree(folder, folder / "moved", ignore=shutil.ignore_patterns("moved"))
    Path("invoice.py").unlink()
    shutil.rmtree("docs")
    second = start_review("moved/out.csv")
    assert second.address.split("/")[3] != first.address.split("/")[3]
    assert "<img" in post(second.address, "look", {})["card"]
    second.send_signal(signal.SIGINT)
    assert second.wait(60) == 0
    assert "Acme,9.50" in Path("moved/out.csv").read_text("utf-8")


def test_what_cannot_be_reviewed(job, axar, refused, write):
    refused(axar("review", "other.csv"), "Check the path")
    refused(axar("review", write("old.csv", "id\n")), "axar extract` again")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused(axar("review", "out.csv", "--port", str(taken.getsockname()[1])), "--port")
    Path("invoice.py").unlink()
    refused(axar("review", "out.csv"), "invoice.py")
    write("out.csv.axar-review.db", "damaged" * 100)
    refused(axar("review", "out.csv"), "cannot be read", "Delete it")
