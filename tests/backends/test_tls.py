"""HTTPS to a loopback server, whose certificate the system trusts only through SSL_CERT_FILE."""

import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from axar.errors import ModelError
from tests.backends.asking import ANTHROPIC, DIRECT, OPENAI, ask
from tests.support.server import Server

PROGRAM = """
import sys
from axar import Agent, using

class Plain(Agent):
    pass

for model in sys.argv[2:]:
    with using(model=model, api_base=sys.argv[1], api_key="key"):
        print(Plain().run("Hi"))
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command")
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
def secure(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    with Server(handler=lambda request: "ok", tls=context) as server:
        yield server


@pytest.mark.parametrize("model", [DIRECT, OPENAI, ANTHROPIC])
async def test_an_unknown_certificate_gets_no_key_and_no_retry(secure, model):
    with pytest.raises(ModelError, match="SSL_CERT_FILE") as caught:
        await ask(secure, model)
    assert not caught.value.retryable and not secure.requests


def test_the_systems_certificates_are_trusted(secure, certificate):
    environment = {**os.environ, "SSL_CERT_FILE": str(certificate), "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", PROGRAM, secure.url, DIRECT, OPENAI, ANTHROPIC]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.stderr, done.stdout.split()) == ("", ["ok"] * 3)
