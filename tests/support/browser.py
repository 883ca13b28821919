"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile

import pytest

from support import analyzer

TIMEOUT_S = 120
# It reads commands from descriptor 3 and answers on 4.
LAUNCHER = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
FLAGS += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--hide-scrollbars"]
SETTLE = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, process):
        self.process, self.unread, self.serial = process, b"", 0
        self.session, self.events = None, []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)[
            "sessionId"
        ]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_S)[0], "Chromium hangs"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": params}
        request |= {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, path, width=1100, scheme="light"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.evaluate(SETTLE)

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def complaints(self):
        """Errors of the script, refused resources, and dialogs."""
        kinds = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")
        return [event for kind in kinds for event in self.seen(kind)]

    def fetched(self):
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]

    def each(self, selector, expression="e.textContent"):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
        )

    def mouse(self, kind, selector, across=0.5, down=0.5):
        """`kind` is Moved, Pressed or Released, at those shares of the first such element."""
        self.evaluate(f"document.querySelector({json.dumps(selector)}).scrollIntoViewIfNeeded()")
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call(
            "Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, **place
        )

    def click(self, selector):
        self.mouse("Pressed", selector)
        self.mouse("Released", selector)


def write_report(build, directory, *paths):
    done = analyzer.gputap(build, "report", "--format", "html", *paths)
    assert done.returncode == 0, done.stderr
    (directory / "report.html").write_text(done.stdout)
    return directory / "report.html"


@contextlib.contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        argv = ["sh", "-c", LAUNCHER, "sh", "chromium", *FLAGS, f"--user-data-dir={profile}"]
        with subprocess.Popen(argv, **pipes) as process:
            try:
                yield Browser(process)
            finally:
                process.terminate()
