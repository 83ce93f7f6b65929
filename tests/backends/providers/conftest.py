import os
import socket

import pytest


@pytest.fixture(autouse=True)
def only_the_test_server(server, monkeypatch):
    """Cloud clients look for credentials on the network, and Ollama's for its default port. Here none may."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "VERTEX")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)

    allowed = ("127.0.0.1", int(server.url.rpartition(":")[2]))
    strays = []

    def guarded(original, address_of):
        def call(*args, **kwargs):
            if address_of(args) != allowed:
                strays.append(address_of(args))
                raise OSError("Only the test server may be reached.")
            return original(*args, **kwargs)

        return call

    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda args: args[1]))
    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda args: args[:2]))
    yield
    assert strays == []


@pytest.fixture(autouse=True)
def nothing_refused_yet(monkeypatch):
    """A refused mode is remembered by address, and a later test's server may get the same port."""
    monkeypatch.setattr("axar.backends._refused_modes._lacking", {})
