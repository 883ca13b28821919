"""Runs `gputap watch --listen` on loopback, and reads Prometheus's text format."""

import contextlib
import http.client
import re
import shutil
import signal
import subprocess
import time

import pytest

from support.host import CACHE, plain_environment

TIMEOUT_S = 120
SAMPLE = re.compile(r"(\w+)\{(.*)\} (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def get(port, path, method="GET", timeout_s=TIMEOUT_S):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout_s)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def eventually(probe, is_right=bool):
    deadline = time.monotonic() + TIMEOUT_S
    while not is_right(value := probe()):
        assert time.monotonic() < deadline, value
        time.sleep(0.05)
    return value


def program(name):
    """One of Prometheus's, as tools/prepare has unpacked it or else as it is installed."""
    found = shutil.which(name, path=CACHE.resolve() / "prometheus/usr/bin") or shutil.which(name)
    return found or pytest.skip("Prometheus is missing: run tools/prepare test")


def promtool(*arguments, text=None):
    argv = [program("promtool"), *arguments]
    done = subprocess.run(argv, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Series:
    def __init__(self, text):
        self.text, self.samples = text, []
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                pairs = {k: re.sub(r"\\(.)", r"\1", v) for k, v in LABEL.findall(labels)}
                self.samples.append((name.removeprefix("gputap_"), pairs, float(value)))

    def __repr__(self):
        return "\n".join(line for line in self.text.splitlines() if "_bucket" not in line)

    def select(self, name, **labels):
        return [s for s in self.samples if s[0] == name and labels.items() <= s[1].items()]

    def sum(self, name, **labels):
        """None if there is no such series."""
        chosen = self.select(name, **labels)
        return sum(value for _, _, value in chosen) if chosen else None


class Watch:
    """Every scrape also checks that no counter has fallen since the one before."""

    def __init__(self, process):
        self.process, self.counters = process, {}
        while not (port := re.search(r"127\.0\.0\.1:(\d+)/", line := process.stderr.readline())):
            assert line, "the watch did not start"
        self.port = int(port[1])

    def scrape(self):
        status, text = get(self.port, "/metrics")
        assert status in (200, 503)
        series = Series(text if status == 200 else "")
        for name, labels, value in series.samples:
            if name.endswith(("_total", "_bucket", "_sum", "_count")):
                key = (name, *labels.values())
                assert value >= self.counters.get(key, 0), key
                self.counters[key] = value
        return series

    def until(self, name, value, **labels):
        return eventually(self.scrape, lambda series: series.sum(name, **labels) == value)

    def stop(self):
        """Returns the last view, and the messages."""
        self.process.send_signal(signal.SIGINT)
        out, err = self.process.communicate(timeout=TIMEOUT_S)
        assert self.process.returncode == 0, err
        return out, err


@contextlib.contextmanager
def watch(build, directory, *options):
    argv = [build / "analyzer/gputap", "watch", "--listen", 0, "--interval", 0.1, *options]
    env = plain_environment()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*map(str, argv), directory], env=env, **pipes) as process:
        try:
            yield Watch(process)
        finally:
            process.kill()
