"""Stalls and the ledger's details, against the simulator's truth."""

import pytest
from support import analyzer, host, llama, truth
from support.ledger import PARTS, assert_adds_up
from support.models import MODELS

SMALL = ("--hidden", 512, "--ffn", 1408, "--vocab", 4000, "--layers", 4, "--prompt", 16)
# On the slow link, every matrix keeps its kernel waiting for over a millisecond.
RING = (*SMALL, "--offload", 4, "--dequantize", "--kv-heads", 8)
SLOW_LINK = {"GPUTAP_SIM_LINK_MB_S": 250}
DEAR_NS = 80_000
# With waits skipped, ten seconds could pass before the shim's own thread has priced a mark.
PRICED = ("--ready-ms", 150)


class Run:
    def __init__(self, build, directory, *arguments, **variables):
        self.build, self.logs = build, directory / "logs"
        [self.device] = truth.run_engine(
            build, directory, *arguments, logs=self.logs, skip_waits=True, **variables
        )
        self.metrics = analyzer.metrics(build, self.logs)

    def __getitem__(self, name):
        return self.metrics[name]["value"]

    def true(self, field, phase="decode"):
        return sum(getattr(step, field) for step in self.device.phase(phase)) / 1e9

    def holds(self, name, value):
        return self.metrics[name]["low"] <= value <= self.metrics[name]["high"]

    def waits(self, by, key):
        rows = analyzer.document(self.build, "waits", "--by", by, self.logs)[key]
        return [row for row in rows if row["phase"] == "decode"]


@pytest.fixture
def run(build, tmp_path):
    return lambda *arguments, name="run", **variables: Run(
        build, tmp_path / name, *arguments, **variables
    )


@pytest.mark.parametrize("api", ["cuda", "hip"])
def test_a_stall_is_charged_to_its_copy_and_not_to_the_kernel(build, run, api):
    ring = run(*RING, "--generate", 8, api=api, **SLOW_LINK)
    stalled = ring.true("copy_wait_ns")
    assert ring["decode.ledger.copy_wait.cross_stream"] == pytest.approx(stalled, rel=0.05)
    assert ring["decode.streamed_bytes"] == sum(
        s.streamed_bytes for s in ring.device.phase("decode")
    )

    rows = [row for row in ring.waits("copy", "waits") if row["bytes"] > 65536]
    assert sum(row["exposed_time"] for row in rows) == pytest.approx(stalled, rel=0.05)
    assert sum(row["total_bytes"] for row in rows) == ring["decode.streamed_bytes"]
    for row in rows:
        assert (row["direction"], row["memory"], row["cause"]) == (
            "upload",
            "pinned",
            "cross_stream",
        )
        assert row["held_kernel"] == "dequantize_block<32>"
        assert row["rate"] == pytest.approx(250e6, rel=0.03)
        assert "stream_tensor (model.c:" in row["stack"]

    kernels = analyzer.document(build, "kernels", ring.logs)["kernels"]
    means = [k["mean_time"] for k in kernels if "dequantize" in k["name"] and k["mean_time"]]
    assert means and max(means) < 50e-6


def test_each_stall_and_each_stream_s_waits(run):
    ring = run(*SMALL, "--offload", 2, "--generate", 6, **SLOW_LINK)
    stalled = ring.true("copy_wait_ns")
    stalls = ring.waits("stall", "stalls")
    assert sum(stall["exposed_time"] for stall in stalls) == pytest.approx(stalled, rel=0.05)
    assert all(a["end_ns"] <= b["start_ns"] for a, b in zip(stalls, stalls[1:], strict=False))
    assert all(stall["site"] for stall in stalls if stall["direction"] == "upload")

    for_copies, for_kernels = ring.waits("stream", "stream_waits")
    assert (for_copies["event_follows"], for_kernels["event_follows"]) == ("upload", "kernel")
    assert for_copies["stream"] == for_kernels["event_stream"]
    assert for_copies["waits"] == 5 * 14
    assert for_copies["stall_time"] == pytest.approx(stalled, rel=0.05)


def test_copies_under_kernels_are_hidden(run):
    ring = run(*RING, "--bandwidth", 1, "--generate", 4)
    copied = sum(
        o.end_ns - o.start_ns
        for s in ring.device.phase("decode")
        for o in s.operations
        if o.bytes > 65536
    )
    assert ring["decode.ledger.copy_wait.cross_stream"] < 0.05 * copied / 1e9
    assert ring["decode.copy_hidden_time"] == pytest.approx(copied / 1e9, rel=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--same-stream", "same_stream"), ("--same-stream --pageable", "blocking")],
)
def test_causes_are_told_apart(run, options, cause):
    ring = run(*RING, "--generate", 6, *options.split(), GPUTAP_SIM_PAGEABLE_MB_S=200, **SLOW_LINK)
    assert ring[f"decode.ledger.copy_wait.{cause}"] > 0.95 * ring["decode.ledger.copy_wait"]
    assert ring.waits("copy", "waits")[0]["cause"] == cause


def test_a_pageable_copy_beside_unmarked_kernels_is_no_host_time(run):
    """Its call blocks before anything has marked the end of the kernels on the other stream."""
    ring = run(
        *SMALL, "--offload", 2, "--pageable", "--generate", 20, GPUTAP_SIM_PAGEABLE_MB_S=1000
    )
    blocked = ring["decode.ledger.copy_wait.blocking"]
    assert blocked == pytest.approx(ring.true("copy_wait_ns"), rel=0.05)


def test_unmarked_inputs_of_a_slow_host_are_no_copy_wait(run):
    """Each step's two uploads are over before its first launch."""
    eager = run(*SMALL, "--launch-delay-us", 12, "--generate", 40, GPUTAP_MARK_BUDGET=0)
    uploads = [row for row in eager.waits("copy", "waits") if row["direction"] == "upload"]
    assert uploads and sum(row["exposed_time"] for row in uploads) < 39 * 5e-6


def marks_share(ring):
    """The most that they can have slowed the steps by."""
    return ring["marks.total"] * DEAR_NS / 1e9 / (ring["prefill.time"] + ring["decode.time"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("shape", "link_mb_s"),
    [(("--generate", 100), 250), (("--bandwidth", 1, "--generate", 180), 25000)],
    ids=["copy-bound", "compute-bound"],
)
def test_dear_marks_slow_the_run_by_under_a_hundredth(build, tmp_path, shape, link_mb_s):
    """Against a run with no shim. Each step counts from its first work on the device, which leaves
    out a host that loses its processor between steps."""
    variables = {"GPUTAP_SIM_EVENT_DEVICE_NS": DEAR_NS, "GPUTAP_SIM_LINK_MB_S": link_mb_s}
    ns = {}
    for name, logs in {"bare": None, "tapped": tmp_path / "logs"}.items():
        [device] = truth.run_engine(
            build, tmp_path / name, *RING, *PRICED, *shape, logs=logs, skip_waits=True, **variables
        )
        ns[name] = sum(step.end_ns - step.operations[0].start_ns for step in device.steps)
    assert ns["tapped"] < 1.01 * ns["bare"]


@pytest.mark.parametrize("side", ["DEVICE", "HOST"])
@pytest.mark.parametrize("stream", [(), ("--same-stream",)], ids=["ring", "same-stream"])
def test_dear_marks_still_time_long_stalls(run, side, stream):
    dear = {f"GPUTAP_SIM_EVENT_{side}_NS": DEAR_NS}
    ring = run(*RING, *PRICED, *stream, "--generate", 100, **SLOW_LINK, **dear)
    assert ring["decode.time"] > 9
    assert ring["decode.copy_wait_time"] == pytest.approx(ring.true("copy_wait_ns"), rel=0.05)
    assert marks_share(ring) < 0.01


@pytest.mark.parametrize(
    ("shape", "link_mb_s"),
    [
        (("--bandwidth", 1, "--generate", 180), 25000),
        pytest.param(("--generate", 3000), 8000, marks=pytest.mark.long),
    ],
    ids=["compute-bound", "short-stalls"],
)
def test_dear_marks_give_short_stalls_a_range(run, shape, link_mb_s):
    ring = run(
        *RING, *PRICED, *shape, GPUTAP_SIM_EVENT_DEVICE_NS=DEAR_NS, GPUTAP_SIM_LINK_MB_S=link_mb_s
    )
    assert ring["decode.time"] > 9
    assert ring.holds("decode.copy_wait_time", ring.true("copy_wait_ns"))
    assert marks_share(ring) < 0.01


@pytest.mark.long
def test_dear_marks_from_the_first_call_on(build, tmp_path):
    """In real time, with no pause in which to price them."""
    logs, dear = tmp_path / "logs", {"GPUTAP_SIM_EVENT_DEVICE_NS": DEAR_NS}
    [device] = truth.run_engine(
        build, tmp_path, *RING, "--generate", 100, logs=logs, **SLOW_LINK, **dear
    )
    value, true = analyzer.values(build, logs), device.metrics()
    assert value["decode.copy_wait_time"] == pytest.approx(true["decode.copy_wait_time"], rel=0.05)
    assert value["marks.total"] * DEAR_NS / 1e9 < 0.01 * true["gpu.span"]


@pytest.mark.once
def test_samples_settle_a_host_bound_engine(run):
    eager = run(*SMALL, "--bandwidth", 50, "--busy-percent", 20, "--generate", 24)
    assert eager["decode.ledger.compute"] == pytest.approx(eager.true("compute_ns"), rel=0.1)
    assert eager["decode.ledger.host.other"] > 0.5 * eager["decode.time"]
    assert eager["decode.kernel_share"] == pytest.approx(
        eager["decode.ledger.compute"] / eager["decode.time"]
    )
    assert eager.metrics["decode.ledger.compute"]["basis"] == "sampled"


@pytest.mark.once
def test_a_kernel_shorter_than_a_marks_call_is_not_taken_for_that_long(run):
    eager = run(*SMALL, "--launch-delay-us", 10, "--generate", 100, GPUTAP_SIM_EVENT_HOST_NS=5000)
    compute, residual = eager["decode.ledger.compute"], eager["decode.ledger.residual"]
    assert compute < eager.true("compute_ns") < compute + residual
    assert eager["decode.kernel_share"] is None


@pytest.mark.parametrize("cupti", [{}, {"GPUTAP_CUPTI": "off"}], ids=["cupti", "marks"])
@pytest.mark.parametrize("shape", ["--busy-percent 20", "--graphs", "--offload 2 --run-ahead"])
def test_little_is_left_where_everything_is_timed(build, run, shape, cupti):
    """By the median, since a host that loses its processor inside a call leaves that call open."""
    timed = run(
        *SMALL, "--bandwidth", 50, *shape.split(), "--generate", 8, GPUTAP_DETAIL="all", **cupti
    )
    steps = analyzer.steps(build, timed.logs)
    assert sorted(step["residual"] / step["time"] for step in steps)[len(steps) // 2] < 0.02
    assert_adds_up(timed.metrics)
    for step in steps:
        for part in PARTS[:3]:
            details = [value for key, value in step.items() if key.startswith(f"{part}_")]
            assert sum(details) == pytest.approx(step[part], abs=1e-12)


def test_small_copies_of_an_engine_that_runs_ahead(run):
    """It also copies its last token on the device, which is compute."""
    ahead = run("--graphs", "--run-ahead", "--generate", 60)
    assert ahead.holds("decode.copy_wait_time", ahead.true("copy_wait_ns"))
    assert ahead.metrics["decode.copy_wait_time"]["high"] < 0.05 * ahead["decode.time"]


def test_decode_by_stage(run):
    """The head's end has no mark, so it comes from the sampler's own time."""
    engine = run(
        "--step-delay-us",
        300,
        "--vocab",
        500_000,
        "--hidden",
        64,
        "--bandwidth",
        20,
        "--generate",
        30,
    )
    stages = {
        name: engine[f"decode.stage.{name}"] for name in ("forward", "sample", "emit", "residual")
    }
    assert sum(stages.values()) == pytest.approx(engine["decode.time"])
    steps = engine.device.phase("decode")
    heads = [[o for o in step.operations if "gemv_f16" in o.name][-1] for step in steps]
    sampling = sum(step.end_ns - head.end_ns for step, head in zip(steps, heads, strict=True)) / 1e9
    assert (
        stages["sample"] <= 1.1 * sampling
        and stages["sample"] + stages["residual"] >= 0.9 * sampling
    )
    emitting = sum(step.submit_ns - step.start_ns for step in steps) / 1e9
    assert stages["emit"] == pytest.approx(emitting, rel=0.1)
    assert engine["decode.ledger.host.turnaround"] == pytest.approx(emitting, rel=0.1)


@pytest.mark.once
def test_page_faults_in_decode(build, tmp_path):
    """In real time, which is what the shim reads them by. The simulator adds a few of its own."""
    options = (
        "--graphs",
        "--bandwidth",
        4,
        "--generate",
        101,
        "--fresh-pages",
        200,
        "--ready-ms",
        50,
    )
    truth.run_engine(build, tmp_path, *SMALL, *options, logs=tmp_path / "logs")
    faults = analyzer.metrics(build, tmp_path / "logs")["decode.page_faults.minor"]
    assert faults["value"] == pytest.approx(100 * 200, rel=0.15)


@pytest.mark.once
@pytest.mark.parametrize(("prompt", "link_mb_s"), [(31, 100), (32, 100), (32, 5000)])
def test_llama_streams_experts_from_32_tokens(build, tmp_path, prompt, link_mb_s):
    """Below that the CPU computes them. The model is so small that only on the slow link do its
    copies outweigh the host's own work."""
    logs, timelines = tmp_path / "logs", tmp_path / "truth"
    timelines.mkdir()
    env = host.simulated(
        build,
        logs,
        GPUTAP_SIM_TRUTH=timelines,
        GPUTAP_SIM_LINK_MB_S=link_mb_s,
        **truth.UNMOVED_WEIGHTS,
    )
    llama.bench(MODELS["moe"], env, prompt, 0, "-ncmoe", 8, warmup=True)
    report = analyzer.report(build, "--skip", 1, logs)
    value = {name: metric["value"] for name, metric in report["metrics"].items()}
    timeline = truth.read_timeline(timelines)
    start_ns = analyzer.steps(build, logs)[-1]["start_ns"]
    expert_bytes = 256 * 512 * 18 // 32
    uploads = [o for o in timeline if o.kind == "upload" and o.submit_ns > start_ns]
    experts = [o for o in uploads if o.bytes > 512 and o.bytes % expert_bytes in (0, 512)]

    assert bool(experts) == (prompt == 32)
    assert value["prefill.streamed_bytes"] == sum(o.bytes for o in experts)
    largest = max(PARTS, key=lambda part: value[f"prefill.ledger.{part}"])
    if not experts:
        assert largest == "host"
        return
    copying = sum(o.end_ns - o.start_ns for o in experts) / 1e9
    wait = report["metrics"]["prefill.copy_wait_time"]
    assert 0 < wait["low"] <= 1.05 * copying and 0.95 * copying <= wait["high"]
    if link_mb_s == 100:
        assert (largest, wait["value"]) == ("copy_wait", pytest.approx(copying, rel=0.05))
        assert report["findings"][0]["finding"] == "exposed_copies"
