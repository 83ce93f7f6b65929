"""Chromium, through the little of the WebDriver protocol that the tests need."""

import base64
import json
import os
import re
import shutil
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)
KEYS = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Escape": "\ue00c",
    "Space": " ",
    "PageUp": "\ue00e",
    "PageDown": "\ue00f",
    "Left": "\ue012",
    "Up": "\ue013",
    "Right": "\ue014",
    "Down": "\ue015",
    "Delete": "\ue017",
}


class Browser:
    def __init__(self, url):
        self.url = url

    def send(self, path, method="POST", **body):
        data = None if method == "GET" else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)["value"]

    def open(self, url):
        self.send("/url", url=url)

    def reload(self):
        self.send("/refresh")

    def evaluate(self, expression):
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def wait_for(self, expression):
        deadline = time.monotonic() + 60
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def texts(self, selector):
        found = self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(item => item.textContent)")
        return [" ".join(text.split()) for text in found]

    def edges(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def is_in_view(self, selector):
        """Whether its middle is in the window, with nothing over it."""
        edges = self.edges(selector)
        on_top = f"document.elementFromPoint({edges['x'] + edges['width'] / 2}, {edges['y'] + edges['height'] / 2})"
        return self.evaluate(f"Boolean({on_top}?.closest({json.dumps(selector)}))")

    def click(self, selector):
        (element,) = self.send("/element", using="css selector", value=selector).values()
        self.send(f"/element/{element}/click")

    def press(self, *chords):
        """Each is a character, a name in `KEYS`, or several joined by +, as in `Control+z`."""
        actions = []
        for chord in chords:
            keys = [KEYS.get(name, name) for name in (chord.split("+") if len(chord) > 1 else chord)]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self.send("/actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def drag(self, start, end):
        moves = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end)]
        actions = [moves[0], {"type": "pointerDown", "button": 0}, moves[1], {"type": "pointerUp", "button": 0}]
        self.send("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def show_as(self, width, height, *, phone=False, dark=False):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.send("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=screen)
        self.send("/goog/cdp/execute", cmd="Emulation.setTouchEmulationEnabled", params={"enabled": phone})
        self.send("/goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params={"features": [scheme]})

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.send("/screenshot", "GET")))

    def complaints(self):
        """What the console has said since the last call, apart from the status of a refused change."""
        messages = [entry["message"] for entry in self.send("/se/log", type="browser")]
        return [message for message in messages if not re.search("/change .* status of (409|422)", message)]


@contextmanager
def chromium(folder):
    flags = [*FLAGS.split(), f"user-data-dir={folder}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    options = {"binary": shutil.which("chromium"), "args": flags}
    wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            browser = Browser(f"http://127.0.0.1:{port}/session")
            browser.url += "/" + browser.send("", capabilities={"alwaysMatch": wanted})["sessionId"]
            try:
                browser.show_as(1366, 800)
                yield browser
            finally:
                browser.send("", "DELETE")
        finally:
            driver.terminate()
