"""Starts programs within a time limit, and keeps what the checks found."""

import contextlib
import importlib.util
import os
import re
import select
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

from support import host, truth

HERE = Path(__file__).parent
PROGRAM_LIMIT_S = 75
EXIT_SKIPPED = 77


def say(line):
    """A reader that has gone away must not cost the archive."""
    with contextlib.suppress(OSError):
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


class Skip(Exception):
    """Something that the check needs is not here."""


class Failure(Exception):
    pass


class Child:
    """A program in a process group of its own, which ends with the `with` block at the latest."""

    def __init__(self, argv, env, log, deadline):
        self.log, self.deadline, self.unread = log, deadline, b""
        with log.open("wb") as stderr:
            self.process = subprocess.Popen(
                list(map(str, argv)),
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # a hung driver can outlast this
                self.process.wait(2)
        self.process.stdin.close()
        self.process.stdout.close()

    def left_s(self):
        return max(0, self.deadline - time.monotonic())

    def read_more(self):
        if not select.select([self.process.stdout], [], [], self.left_s())[0] or not self.left_s():
            raise Failure("timed out")
        data = self.process.stdout.read(1 << 16)
        self.unread += data
        return bool(data)

    def read_line(self):
        while b"\n" not in self.unread:
            if not self.read_more():
                self.finish()
                raise Failure("ended without an answer")
        line, self.unread = self.unread.split(b"\n", 1)
        return line.decode()

    def ask(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        return self.read_line()

    def finish(self):
        """Closes its input, waits for it to succeed and returns the rest of its output."""
        self.process.stdin.close()
        while self.read_more():
            pass
        try:
            status = self.process.wait(self.left_s())
        except subprocess.TimeoutExpired:
            raise Failure("timed out") from None
        last_words = "".join(self.log.read_text(errors="replace").splitlines()[-1:])[:300]
        if status == EXIT_SKIPPED:
            raise Skip(last_words)
        if status != 0:
            raise Failure(f"exit status {status}: {last_words}")
        return self.unread.decode()


class Session:
    def __init__(self, build, directory, is_rehearsal):
        self.build, self.directory, self.is_rehearsal = build, directory, is_rehearsal
        self.results = []
        self.part = self.case_name = ""
        self.deadline = time.monotonic() + PROGRAM_LIMIT_S
        self.device = {}

    def left_s(self):
        return self.deadline - time.monotonic()

    def record(self, check, status, summary, **details):
        names = {"part": self.part, "case": self.case_name, "check": check}
        result = {"status": status, "rehearsal": self.is_rehearsal, "summary": summary}
        self.results.append(names | result | details)
        label = f"{status} (rehearsal)" if self.is_rehearsal else status
        say(f"{label:12} {' / '.join(filter(None, names.values()))}: {summary}")

    def judge(self, check, holds, summary, *, is_timed=False, **details):
        """`holds` is None if the evidence does not decide. A rehearsal judges no timing."""
        status = {True: "passed", False: "failed", None: "inconclusive"}[holds]
        if is_timed and self.is_rehearsal:
            status = "measured"
        self.record(check, status, summary, **details)

    @contextlib.contextmanager
    def attempt(self, check):
        """Whatever goes wrong inside is a result, and stops nothing outside."""
        try:
            yield
        except Skip as reason:
            self.record(check, "skipped", str(reason))
        except Failure as reason:
            self.record(check, "failed", str(reason))
        except Exception as error:
            self.record(check, "failed", repr(error), traceback=traceback.format_exc())

    @contextlib.contextmanager
    def case(self, name):
        self.case_name = name
        with self.attempt("run"):
            yield

    def new_directory(self, name):
        """A folder for one run's files, which go into the archive."""
        parent = self.directory / self.part / re.sub(r"[^\w.=]+", "-", self.case_name)
        parent.mkdir(parents=True, exist_ok=True)
        path = parent / f"{len(list(parent.iterdir()))}-{name}"
        path.mkdir()
        return path

    def program(self, path):
        if not (self.build / path).exists():
            raise Skip(f"{path} is not built; tools/bundle builds it where there is nvcc")
        return self.build / path

    def python(self, script, *packages):
        for package in packages:
            if not importlib.util.find_spec(package):
                raise Skip(f"Python has no {package}")
        return [sys.executable, HERE / script]

    def environment(self, logs=None, on_cpu=False):
        """With the shim if `logs` is given. `on_cpu` keeps a rehearsal off the simulator."""
        if self.is_rehearsal and not on_cpu:
            return host.simulated(self.build, logs, **truth.UNMOVED_WEIGHTS)
        env = host.plain_environment()
        if logs:
            env |= {"LD_PRELOAD": host.preload(self.build), "GPUTAP_OUT": str(logs)}
        return env | {"HF_HUB_OFFLINE": "1"}

    def start(self, argv, env, directory, limit_s=PROGRAM_LIMIT_S):
        if self.left_s() <= 0:
            raise Skip("this part's time is used up")
        deadline = min(self.deadline, time.monotonic() + limit_s)
        log = directory / f"stderr-{len(list(directory.glob('stderr-*')))}.txt"
        return Child(argv, env, log, deadline)

    def run(self, argv, env, directory):
        with self.start(argv, env, directory) as child:
            return child.finish()

    def start_sensors(self, directory, *arguments):
        argv = [*self.python("sensors.py", "pynvml"), self.device["pci_bus_id"], *arguments]
        return self.start(argv, self.environment(), directory)
