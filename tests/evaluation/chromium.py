"""Drives a headless Chromium through a pipe, with the DevTools protocol. It can reach no host."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
import time

import pytest

_FLAGS = (
    "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --disable-dev-shm-usage --hide-scrollbars"
)
_SECONDS = 60


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        self.errors = []
        """Uncaught exceptions, and whatever the page's security policy blocked."""
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log"):
            self.send(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _SECONDS)[0], "the browser does not answer"
            more = self._process.stdout.read(1 << 20)
            assert more, "the browser has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def send(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self._sent:
            if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.errors.append(message["params"])
        assert "error" not in message, message
        return message["result"]

    def value(self, script):
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.value("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, file, width=1280, height=800):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.send("Page.navigate", url=file.as_uri())
        deadline = time.monotonic() + _SECONDS
        while self.value("[location.href, document.readyState]") != [file.as_uri(), "complete"]:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def texts(self, selector):
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.innerText)"
        )

    def click(self, selector, index=0):
        """With the mouse, so that an element that is hidden or covered gets no click."""
        x, y = self.value(
            f"{{ const it = document.querySelectorAll({json.dumps(selector)})[{index}];"
            "it.scrollIntoView({ block: 'nearest' }); const box = it.getClientRects()[0];"
            "[box.x + box.width / 2, box.y + box.height / 2] }"
        )
        for event in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=event, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def select(self, selector, option):
        self.value(
            f"{{ const it = document.querySelector({json.dumps(selector)}); it.value = {json.dumps(option)};"
            "it.dispatchEvent(new Event('change')) }"
        )
        self.settle()


@contextlib.contextmanager
def opened_tab():
    program = (
        shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("no chromium on PATH")
    )
    # Chromium does not start as root with its sandbox.
    flags = [
        *_FLAGS.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(
            # The protocol runs over descriptors 3 and 4.
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >&2', "sh", program, *flags, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        ) as process,
    ):
        try:
            yield Tab(process)
        finally:
            process.terminate()
