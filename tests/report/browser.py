"""Headless Chromium, driven over a pipe with its DevTools protocol."""

import base64
import json
import os
import select
import shutil
import subprocess

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]
_PATIENCE = 120


class Browser:
    def __init__(self, profile):
        program = next(
            filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
        )
        assert program, "these tests need Chromium on PATH"
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, program, *_FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._calls, self._session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self._process.stdin.close()
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process.stdout.close()

    def call(self, method, **params):
        self._calls += 1
        request = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._next()).get("id") != self._calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium does not answer"
            data = os.read(self._process.stdout.fileno(), 2**20)
            assert data, "Chromium has ended"
            self._unread += data
        data, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(data)
        if "method" in message:
            self.events.append(message)
            assert message["method"] != "Page.javascriptDialogOpening", "the page ran a user's script"
        return message

    def open(self, path, *, width=1280, height=900, scheme="light", scripts=True):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._of("Page.loadEventFired"):
            self._next()

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def visible(self, selector):
        """The text of each matching element that is shown."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())")

    def type(self, selector, text):
        self.evaluate(
            f"{{ const e = document.querySelector({json.dumps(selector)}); e.focus(); e.select() }}"
        )
        self.call("Input.insertText", text=text)

    def click(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def requests(self):
        return [each["request"]["url"] for each in self._of("Network.requestWillBeSent")]

    def complaints(self):
        """Exceptions, and what the console shows, such as a breach of the content security policy."""
        return [*self._of("Runtime.exceptionThrown"), *self._of("Log.entryAdded")]

    def _of(self, method):
        return [each["params"] for each in self.events if each["method"] == method]
