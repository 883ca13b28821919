"""What the sample engine really did, worked out with no help from gputap.

There are two sources: the engine's own account (--truth), and the device's timeline, which the
simulator writes to $GPUTAP_SIM_TRUTH/PID.tsv. All times are nanoseconds of CLOCK_MONOTONIC.
"""

import bisect
import collections
import csv
import dataclasses
import json
import statistics
import subprocess
from pathlib import Path

from support import host

OVER_A_LINK = ("upload", "read_back", "peer")
COPIES = (*OVER_A_LINK, "on_device")
WORK = ("kernel", "memset", *COPIES)
STAGED_BYTES = 65536  # the most that a pageable upload returns without waiting for

# Really moving weights would make the simulator's calls last as long as a CPU takes to copy them.
UNMOVED_WEIGHTS = {"GPUTAP_SIM_MOVE_LIMIT_BYTES": 65536}


@dataclasses.dataclass
class Operation:
    kind: str
    device: int
    submit_ns: int
    ready_ns: int
    start_ns: int
    end_ns: int
    bytes: int
    name: str


@dataclasses.dataclass
class Step:
    """A forward pass.

    Its time runs from the last result being ready, or from the request's first upload being
    submitted, to its own result being ready; with no outputs, to its last kernel's end.
    """

    phase: str
    request: int
    tokens: int
    outputs: int
    weight_bytes: int | None
    submit_ns: int
    result_ns: int | None  # when the host had the result
    wait_ns: int | None = None  # when the host began to wait for it
    streamed_bytes: int = 0
    kernels: int | None = None
    # From the timeline
    start_ns: int = 0
    end_ns: int = 0
    busy_ns: int = 0  # kernels, copies and memsets
    compute_ns: int = 0  # kernels alone
    copy_wait_ns: int = 0
    operations: list[Operation] = dataclasses.field(default_factory=list, repr=False)

    @property
    def time_ns(self):
        return self.end_ns - self.start_ns


class Union:
    """The instants that lie in any of some intervals."""

    def __init__(self, intervals):
        self.starts, self.ends, self.before = [], [], [0]
        for start, end in sorted(intervals):
            if self.ends and start <= self.ends[-1]:
                self.ends[-1] = max(self.ends[-1], end)
            else:
                self.starts.append(start)
                self.ends.append(end)
        for start, end in zip(self.starts, self.ends, strict=True):
            self.before.append(self.before[-1] + end - start)
        self.length = self.before[-1]

    def until(self, time):
        begun = bisect.bisect(self.starts, time)
        return self.before[begun] - max(0, self.ends[begun - 1] - time) if begun else 0

    def within(self, step):
        return self.until(step.end_ns) - self.until(step.start_ns)


def read_timeline(directory):
    """The operations of the one process that ran any, in the order of submission."""
    timelines = []
    for path in Path(directory).glob("*.tsv"):
        with path.open() as file:
            rows = [row for row in csv.DictReader(file, delimiter="\t") if row["kind"] in WORK]
        if rows:
            timelines.append(rows)
    assert len(timelines) == 1, f"{directory} holds {len(timelines)} timelines"
    fields = dataclasses.fields(Operation)
    operations = [Operation(*(f.type(row[f.name]) for f in fields)) for row in timelines[0]]
    return sorted(operations, key=lambda operation: operation.submit_ns)


def awaited_copies(step, pageable):
    """The copies over a link that were not done yet when something came to wait for them.

    The engine submits each upload just before the kernel that needs it, and the host waits for
    each read-back. A copy that was over by then kept nobody waiting, unless it was pageable and
    its own call waited for it.
    """
    needed_ns = None
    for operation in reversed(step.operations):
        if operation.kind == "kernel":
            needed_ns = operation.submit_ns
        elif operation.kind in OVER_A_LINK:
            waited_ns = step.wait_ns if operation.kind == "read_back" else needed_ns
            blocks = pageable and (operation.kind == "read_back" or operation.bytes > STAGED_BYTES)
            if blocks or waited_ns is None or waited_ns < operation.end_ns:
                yield operation


class Device:
    """One device's truth. With no timeline, only the account and `host_metrics` hold."""

    def __init__(self, account, timeline=None, pageable=False):
        known = {field.name for field in dataclasses.fields(Step)}
        self.account = account
        self.steps = [Step(**{k: s[k] for k in s.keys() & known}) for s in account["steps"]]
        self.operations = [o for o in timeline or [] if o.device == account["device"]]
        self.kernels = [o for o in self.operations if o.kind == "kernel"]
        self.copies = [o for o in self.operations if o.kind in COPIES]
        self.busy = Union((o.start_ns, o.end_ns) for o in self.operations)
        self.compute = Union((o.start_ns, o.end_ns) for o in self.kernels)
        if timeline and self.steps:
            self.place_steps()
            self.measure_steps(pageable)

    def place_steps(self):
        submits = [step.submit_ns for step in self.steps]
        for operation in self.operations:
            index = bisect.bisect(submits, operation.submit_ns) - 1
            if index >= 0:
                self.steps[index].operations.append(operation)
        for previous, step in zip([None, *self.steps], self.steps, strict=False):
            kernels = [o for o in step.operations if o.kind == "kernel"]
            assert step.kernels in (None, len(kernels)), f"{len(kernels)} kernels ran for {step}"
            is_first = previous is None or previous.request != step.request
            step.start_ns = step.operations[0].submit_ns if is_first else previous.end_ns
            results = [o for o in step.operations if o.kind == "read_back"]
            results = [o for o in results if not step.result_ns or o.submit_ns < step.result_ns]
            step.end_ns = (results or kernels)[-1].end_ns

    def measure_steps(self, pageable):
        """Copy wait is the time with no kernel running and an awaited copy ready or running.
        Memsets and copies within the device count as kernels.

        A pause between two kernels counts only up to the last such copy that ends in it: the
        dispatch gaps of kernels that run beside a copy do not wait for it.
        """
        copies = [(o.ready_ns, o.end_ns) for s in self.steps for o in awaited_copies(s, pageable)]
        work = Union((o.start_ns, o.end_ns) for o in self.operations if o.kind not in OVER_A_LINK)
        stalls = []
        for _, end_ns in copies:
            begun = bisect.bisect_left(work.starts, end_ns)
            pause_ns = work.ends[begun - 1] if begun else 0
            if pause_ns < end_ns:
                stalls.append((pause_ns, end_ns))
        waiting, stalled, either = Union(copies), Union(stalls), Union(copies + stalls)
        for step in self.steps:
            step.busy_ns = self.busy.within(step)
            step.compute_ns = self.compute.within(step)
            step.copy_wait_ns = waiting.within(step) + stalled.within(step) - either.within(step)

    @property
    def span_ns(self):
        return self.busy.ends[-1] - self.busy.starts[0]

    @property
    def kernel_times_ns(self):
        """Every run's duration, by the kernel's mangled name."""
        times = collections.defaultdict(list)
        for kernel in self.kernels:
            times[kernel.name].append(kernel.end_ns - kernel.start_ns)
        return dict(times)

    def phase(self, name):
        return [step for step in self.steps if step.phase == name]

    def step_metrics(self, windows):
        """`windows` has a start and an end for each step."""
        metrics, ttft, seconds = {}, collections.Counter(), collections.defaultdict(list)
        for step, (start_ns, end_ns) in zip(self.steps, windows, strict=True):
            seconds[step.phase].append((end_ns - start_ns) / 1e9)
            if step.phase == "prefill":
                ttft[step.request] += seconds["prefill"][-1]
        for phase, times in seconds.items():
            metrics[f"{phase}.steps"] = len(times)
            metrics[f"{phase}.tokens"] = sum(step.tokens for step in self.phase(phase))
            metrics[f"{phase}.tokens_per_s"] = metrics[f"{phase}.tokens"] / sum(times)
        if ttft:
            metrics["ttft.p50"] = statistics.median(ttft.values())
        if sizes := [step.weight_bytes for step in self.phase("decode")]:
            metrics["decode.step_time.p50"] = statistics.median(seconds["decode"])
            if None not in sizes:
                metrics["decode.weight_bytes_per_step"] = statistics.mean(sizes)
                metrics["decode.bandwidth"] = sum(sizes) / sum(seconds["decode"])
        return metrics

    def host_metrics(self):
        """By the engine's own clock, under gputap's names and in its units."""
        windows = []
        for previous, step in zip([None, *self.steps], self.steps, strict=False):
            is_first = previous is None or previous.request != step.request
            start_ns = step.submit_ns if is_first else windows[-1][1]
            windows.append((start_ns, step.result_ns or start_ns))
        return self.step_metrics(windows)

    def metrics(self):
        """By the device's timeline, under gputap's names and in its units."""
        metrics = self.step_metrics([(step.start_ns, step.end_ns) for step in self.steps])
        for phase in {step.phase for step in self.steps}:
            wait_ns = sum(step.copy_wait_ns for step in self.phase(phase))
            metrics[f"{phase}.copy_wait_time"] = wait_ns / 1e9
        if "launch_calls" in self.account:
            metrics["calls.launches"] = self.account["launch_calls"]
        return metrics | {
            "gpu.kernels": len(self.kernels),
            "gpu.span": self.span_ns / 1e9,
            "gpu.busy_time": self.busy.length / 1e9,
        }


def load(account, timeline_directory=None, pageable=False):
    """A Device for each of the engine's threads, given the text of its account."""
    timeline = read_timeline(timeline_directory) if timeline_directory else None
    return [Device(device, timeline, pageable) for device in json.loads(account)["devices"]]


def run_engine(build, directory, *arguments, api="cuda", logs=None, skip_waits=False, **variables):
    """Runs the engine on the simulator, under the shim if `logs` is given, and loads its truth.

    A killed engine loses the end of its timeline, so only its account is loaded.
    """
    timelines, account = directory / "timeline", directory / "engine.json"
    timelines.mkdir(parents=True)
    env = host.simulated(build, logs, GPUTAP_SIM_TRUTH=timelines, **(UNMOVED_WEIGHTS | variables))
    if skip_waits:
        clock = build / "tests/sim/libsimclock.so"
        env["LD_PRELOAD"] = host.preload(build, clock, shim=logs is not None)
        env["GPUTAP_CLOCK"] = "monotonic"
    argv = [build / f"tests/engine/engine-{api}", "--truth", account, *arguments]
    done = subprocess.run(list(map(str, argv)), env=env, capture_output=True, text=True)
    is_killed = "--kill-after" in arguments
    assert done.returncode == (-9 if is_killed else 0), done.stderr
    misuse = "".join(path.read_text() for path in timelines.glob("*.misuse"))
    assert not misuse, misuse
    return load(account.read_text(), None if is_killed else timelines, "--pageable" in arguments)
