"""Gemini Live on loopback. Each connection is served by the next script: a plain function that takes a `Peer`."""

import base64
import json
import logging
import threading
from contextlib import suppress

from websockets import ConnectionClosed
from websockets.sync.server import serve

KEY = "AIzaSy-live-0123456789"
MODEL = "gemini:gemini-2.5-flash-native-audio-preview-09-2025"
DONE = {"serverContent": {"turnComplete": True}}
INTERRUPTED = {"serverContent": {"interrupted": True}}


def audio(data=b"\1\0", rate=24000):
    blob = {"mimeType": f"audio/pcm;rate={rate}", "data": base64.b64encode(data).decode()}
    return {"serverContent": {"modelTurn": {"parts": [{"inlineData": blob}]}}}


def says(text):
    return {"serverContent": {"outputTranscription": {"text": text}}}


def hears(text):
    return {"serverContent": {"inputTranscription": {"text": text}}}


def calls(*items):
    return {"toolCall": {"functionCalls": [{"id": id, "name": name, "args": args} for id, name, args in items]}}


class Peer:
    def __init__(self, socket):
        self.socket, self.request, self.frames = socket, socket.request, []

    def read(self):
        self.frames.append(json.loads(self.socket.recv(20)))
        return self.frames[-1]

    def result(self):
        return self.read()["toolResponse"]["functionResponses"][0]

    def send(self, *frames):
        for frame in frames:
            # Google sends its JSON in binary frames.
            self.socket.send(frame if isinstance(frame, str | bytes) else json.dumps(frame).encode())

    def accept(self, *frames):
        self.setup = self.read()["setup"]
        self.send({"setupComplete": {}}, *frames)

    def wait(self):
        """Read until the client leaves."""
        while True:
            self.read()


class LiveServer:
    def __init__(self):
        self.scripts, self.peers, self.errors, self.refusal = [], [], [], None
        silent = logging.Logger("server", logging.CRITICAL + 1)
        self._server = serve(
            self._handle, "127.0.0.1", 0, process_request=self._check, logger=silent, compression=None, max_queue=None
        )
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def play(self, *frames):
        """One connection that sends these frames and closes normally."""
        self.scripts.append(lambda peer: peer.accept(*frames))

    def script(self, function):
        self.scripts.append(function)

    def close(self):
        self._server.shutdown()
        assert not self.errors

    def _check(self, socket, request):
        return self.refusal and self.refusal(socket)

    def _handle(self, socket):
        self.peers.append(peer := Peer(socket))
        try:
            with suppress(ConnectionClosed):
                self.scripts.pop(0)(peer)
        except Exception as error:
            self.errors.append(error)
