"""Runs the shim's test programs, and reads their logs under the names of record.h."""

import dataclasses
import functools
import os
import re
import subprocess
import types
from pathlib import Path

from support import host

HERE = Path(__file__).parent
# Python, and a child forked beside other threads, hold memory that looks leaked.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}
HOST = "hostile/host"
ONE_COMPLAINT = r"(gputap: [^\n]*\n)?"
SECRET = 0x5345435245543432  # as in kernels.h
INCLUDE = host.ROOT / "include"
CUDA_HOME = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))


def read_enumerators():
    text = re.sub(r"/\*.*?\*/", "", (INCLUDE / "gputap/record.h").read_text(), flags=re.S)
    values = {}
    for body in re.findall(r"enum \w+ {(.*?)}", text, re.S):
        value = -1
        for name, given in re.findall(r"(\w+)(?: = ([^,]+))?", body):
            value = values[name] = eval(given, {}, values) if given else value + 1
    return types.SimpleNamespace(**values)


R = read_enumerators()


@dataclasses.dataclass
class Row:
    symbol: str
    query: str
    version: int
    per_thread: bool
    widest: bool
    parameters: str


@functools.cache
def rows(api):
    """The table's rows, as the preprocessor expands them."""
    source = """
        #define SHOW(w, symbol, query, version, twin, kind, ...) \
            @ symbol query version twin w PARAMETERS(__VA_ARGS__) @
        #define ROW(...) SHOW(false, __VA_ARGS__)
        #define ROW_WATCHED ROW
        #define ROW_WIDEST(...) SHOW(true, __VA_ARGS__)
        #include "rows.h"
    """
    command = ["cc", "-E", "-P", f"-DROWS_{api.upper()}", f"-I{INCLUDE}", f"-I{HERE}", "-xc", "-"]
    text = subprocess.check_output(command, input=source, text=True)
    found = (row.split(None, 5) for row in re.findall("@([^@]*)@", text))
    return [Row(s, q, int(v), t == "true", w == "true", p) for s, q, v, t, w, p in found]


class Record:
    """`record.COPY_BYTES` is that field."""

    def __init__(self, line):
        head, fields, pointers, self.text = line.split("\t")
        numbers = map(int, head.split())
        self.type, self.thread, self.begin_ns, self.end_ns, self.serial, self.value = numbers
        self.fields = list(map(int, fields.split()))
        self.pointers = list(map(int, pointers.split()))

    def __getattr__(self, name):
        return self.fields[getattr(R, name)]

    def has(self, flag):
        return bool(self.CALL_FLAGS & flag)

    @property
    def is_call(self):
        return R.RECORD_LAUNCH <= self.type < R.RECORD_RANGE_BEGIN and not self.has(R.FLAG_NODE)


class Log:
    """Reading one checks that every id is defined before its first use."""

    def __init__(self, build, path):
        lines = subprocess.check_output([build / "tests/shim/raw-records", path], text=True)
        header, *lines = lines.splitlines()
        pid, self.run = header.split(" ", 1)
        self.pid, self.records = int(pid), list(map(Record, lines))
        self.defined = {kind: {0: None} for kind in range(R.RECORD_CALL_NAME, R.RECORD_LAUNCH)}
        for record in self.records:
            self.resolve(record)

    def resolve(self, record):
        if record.type in self.defined:
            self.defined[record.type][record.fields[0]] = record
        if record.type == R.RECORD_CONTEXT:
            record.device = self.defined[R.RECORD_DEVICE][record.CONTEXT_DEVICE]
        if record.type == R.RECORD_STREAM:
            record.context = self.defined[R.RECORD_CONTEXT][record.STREAM_CONTEXT]
        if record.is_call:
            record.name = self.defined[R.RECORD_CALL_NAME][record.CALL_NAME].text
        if record.is_call or record.type == R.RECORD_MARK:
            record.stream = self.defined[R.RECORD_STREAM][record.CALL_STREAM]
        if record.type == R.RECORD_RANGE_BEGIN:
            record.name = self.defined[R.RECORD_RANGE_NAME][record.RANGE_NAME].text
        if record.type == R.RECORD_SITE:
            record.stack = self.defined[R.RECORD_STACK][record.SITE_STACK]
        if record.type == R.RECORD_LAUNCH:
            record.kernel = self.defined[R.RECORD_KERNEL_NAME][record.LAUNCH_KERNEL]

    def of(self, *kinds):
        return [record for record in self.records if record.type in kinds]

    @property
    def calls(self):
        return [r for r in self.records if r.is_call and not r.has(R.FLAG_PART)]

    def lost(self, cause):
        return sum(r.value for r in self.of(R.RECORD_LOSS) if cause == r.LOSS_CAUSE)

    def assert_marks_are_read(self):
        marks = [record.serial for record in self.of(R.RECORD_MARK)]
        assert marks
        assert sorted(marks) == sorted(r.serial for r in self.of(R.RECORD_MARK_TIME))
        assert not self.of(R.RECORD_LOSS)


def counts_of(listing):
    """From raw-records --count: each type of record's number, and the sum of their values."""
    rows = (map(int, line.split()) for line in listing.splitlines())
    return {kind: (count, total) for kind, count, total in rows}


class Runner:
    """Runs programs on the simulator, and fails if that saw any of its rules broken."""

    def __init__(self, build, directory):
        self.build, self.directory = build, directory
        self.out, self.truth = directory / "logs", directory / "truth"

    def environment(self, shim=True, **variables):
        out = self.out if shim else None
        env = host.simulated(self.build, out, GPUTAP_SIM_TRUTH=self.truth, GPUTAP_CUPTI="off")
        launchers = ("SLURM_", "TORCHELASTIC_", "PMI", "OMPI_", "PBS_", "LSB_")
        env = {k: v for k, v in env.items() if not k.startswith(launchers)}
        return env | {k: str(v) for k, v in variables.items()}

    def start(self, program, *arguments, before=None, **options):
        """Runs it to its end, and checks nothing. `before` is called in the new process."""
        argv = [str(self.build / "tests/shim" / program), *map(str, arguments)]
        return subprocess.run(argv, env=self.environment(**options), cwd=self.directory,
                              preexec_fn=before, capture_output=True, text=True,
                              timeout=120)  # fmt: skip

    def run(self, program, *arguments, status=0, misuse=False, stderr="", **options):
        done = self.start(program, *arguments, **options)
        assert done.returncode == status, done.stderr
        assert re.fullmatch(stderr, done.stderr), done.stderr
        assert misuse or not self.misuses()
        return done.stdout

    def misuses(self):
        return "".join(path.read_text() for path in self.truth.glob("*.misuse")).splitlines()

    def counts(self, path):
        argv = [self.build / "tests/shim/raw-records", "--count", path]
        return counts_of(subprocess.check_output(argv, text=True))

    def logs(self):
        logs = [Log(self.build, path) for path in self.out.glob("*.gputap")]
        return sorted(logs, key=lambda log: log.records[0].end_ns)

    def log(self):
        (log,) = self.logs()
        return log

    def play(self, api, script, **options):
        """The one log of a script for player.c."""
        self.run(f"player-{api}", *script.split(), **options)
        return self.log()
