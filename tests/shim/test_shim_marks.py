"""Where marks go, what they may cost, and the times that come back."""

import collections
import csv
import itertools

import pytest
from shim_support import R
from support import host

LETTERS = {
    R.RECORD_LAUNCH: "k",
    R.RECORD_GRAPH_LAUNCH: "g",
    R.RECORD_COPY: "c",
    R.RECORD_HOLD: "h",
    R.RECORD_EVENT_RECORD: "e",
    R.RECORD_EVENT_WAIT: "w",
    R.RECORD_SYNC: "s",
    R.RECORD_MARK: "|",
}
LARGE = 1 << 16
STEP = "up 2 2048 sync 2 up 2 4 sync 2 sync 3 kernel 3 9000 kernel 3 9000 down 3 600000 sync 3"


def outline(log):
    """A letter a call, and a bar a mark. A mark's twin and the polls that found a stream busy are
    left out."""
    kept = [r for r in log.of(*LETTERS) if not r.has(R.FLAG_NOT_READY | R.FLAG_NODE)]
    runs = itertools.groupby(kept, lambda r: r.CALL_STREAM if r.type == R.RECORD_MARK else r)
    return "".join(LETTERS[next(run).type] for _, run in runs)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"{STEP} {STEP}", "cscsskk|cs" * 2),
        ("kernel 3 9 kernel 3 9 sync 3 sync 3 down 3 8 sync 3", "kk|sscs"),
        ("up 3 8 kernel 3 9 up 3 8 up 3 8 kernel 3 9 sync 3", "c|k|cc|k|s"),
        ("kernel 3 9 across 3 8 kernel 3 9 sync 3", "kck|s"),
        (f"up 3 {LARGE} up 3 {LARGE} kernel 3 9 sync 3", "c|c|k|s"),
        (f"up 3 8 up 3 {LARGE} sync 3", "c|c|s"),
        (f"kernel 3 9 down 3 {LARGE} kernel 3 9 sync 3", "k|c|k|s"),
        (f"down 3 {4 << 20} sync 3", "c|s"),
        (f"up 4 {LARGE} record 4 1 kernel 3 9 wait 3 1 kernel 3 9 sync 3", "c|ek|w|k|s"),
        ("kernel 4 9 record 4 1 sync_event 1 kernel 3 9 wait 3 1 kernel 3 9 sync 3", "k|eskwk|s"),
        ("kernel 4 9 record 4 1 sync 4 wait 3 1 kernel 3 9 sync 3", "k|eswk|s"),
        ("kernel 3 9 host_function 3 kernel 3 9 sync 3", "k|h|k|s"),
        ("kernel 3 9 kernel 4 9 sync_device sync_device", "kk||ss"),
        ("blocking_stream 5 kernel 5 9 kernel 3 9 get_pageable 8 sync 5 sync 3", "kk|cs|s"),
        ("kernel 3 300000000 poll 3", "k|s"),
        # A mark would make these syncs, or later work, wait for the other stream's kernel.
        ("blocking_stream 5 kernel 5 9 kernel 0 9 sync 5 sync 0", "kks|s"),
        ("blocking_stream 5 kernel 0 9 kernel 5 9 sync_device", "kk|s"),
        ("blocking_stream 5 kernel 0 9 kernel 5 9 sync 0", "kk|s"),
    ],
)
def test_marks_go_on_the_edges_and_nowhere_else(runner, api, script, expected):
    log = runner.play(api, f"device 0 stream 3 stream 4 {script}", GPUTAP_MARK_BUDGET="10%")
    assert outline(log) == expected
    log.assert_marks_are_read()


def test_detail_all_marks_every_operation_with_no_budget(runner, api):
    script = "device 0 stream 3 kernel 3 9 kernel 3 9 up 3 8 sync 3 repeat 3000 same 3 9 end sync 3"
    log = runner.play(api, script, GPUTAP_DETAIL="all", GPUTAP_MARK_BUDGET=0)
    assert outline(log) == "|k|k|c|s|" + "k|" * 3000 + "s"
    log.assert_marks_are_read()


def test_a_budget_of_zero_means_no_marks(runner):
    log = runner.play("cuda", f"device 0 stream 3 {STEP}", GPUTAP_MARK_BUDGET=0)
    assert outline(log) == "cscsskkcs" and not log.of(R.RECORD_ANCHOR)


def test_a_mark_that_is_unfinished_at_exit_counts_as_lost(runner, api):
    log = runner.play(api, "device 0 stream 3 kernel 3 900000000000 down 3 8")
    assert log.lost(R.LOSS_MARK_UNREAD) == len(log.of(R.RECORD_MARK)) > 0


def skipping(runner):
    """Waits take no real time."""
    clock = runner.build / "tests/sim/libsimclock.so"
    return {"LD_PRELOAD": host.preload(runner.build, clock), "GPUTAP_CLOCK": "monotonic"}


def true_kernels(runner):
    (path,) = runner.truth.glob("*.tsv")
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
    return [(int(r["start_ns"]), int(r["end_ns"])) for r in rows if r["kind"] == "kernel"]


def test_a_short_program_gets_its_mark_times_and_an_anchor_that_holds(runner, api):
    log = runner.play(api, "device 0 stream 3 kernel 3 3000000 sync 3", GPUTAP_SIM_DRIFT_PPM=0)
    log.assert_marks_are_read()
    ((_, kernel_end_ns),) = true_kernels(runner)
    mark, time = log.of(R.RECORD_MARK)[0], log.of(R.RECORD_MARK_TIME)[0]
    assert log.of(R.RECORD_ANCHOR)
    slack_ns = 10_000  # the simulator's latency and the mark's own cost
    for anchor in log.of(R.RECORD_ANCHOR):
        after_ns = time.value - anchor.value
        assert anchor.begin_ns + after_ns - slack_ns <= max(kernel_end_ns, mark.end_ns)
        assert kernel_end_ns <= anchor.end_ns + after_ns + slack_ns


@pytest.mark.parametrize("load", ["", f"repeat 40 put_pageable {4 * LARGE} up 3 8 end"])
def test_one_kernel_is_enough_to_learn_what_a_mark_costs_the_device(runner, api, load):
    log = runner.play(api, f"device 0 stream 3 {load} kernel 3 300000000 sync 3")
    assert abs(log.of(R.RECORD_CALIBRATION)[-1].CALIBRATION_MARK_DEVICE_NS - 1500) <= 64


def clock_offsets(runner, script):
    """For each kernel, its end by the marks less its true end."""
    log = runner.play(
        "cuda", script, GPUTAP_SIM_DRIFT_PPM=0, GPUTAP_DETAIL="all", **skipping(runner)
    )
    times = {record.serial: record.value for record in log.of(R.RECORD_MARK_TIME)}
    pairs = itertools.pairwise(log.of(R.RECORD_LAUNCH, R.RECORD_MARK))
    ends = [times[mark.serial] for launch, mark in pairs if launch.type == R.RECORD_LAUNCH]
    return [end - true for end, (_, true) in zip(ends, true_kernels(runner), strict=True)]


@pytest.mark.once
def test_device_times_keep_their_precision_for_an_hour(runner):
    """After an hour, a float of milliseconds moves in steps of 250 us."""
    script = "device 0 stream 3 repeat 3600 kernel 3 1000003000 record 3 1 end sync 3"
    offsets = clock_offsets(runner, script)
    assert max(abs(b - a) for a, b in itertools.pairwise(offsets)) < 200
    assert max(offsets) - min(offsets) < 1e-7 * 3600e9


@pytest.mark.once
def test_marks_that_are_read_an_hour_late_keep_their_precision(runner):
    script = "device 0 stream 3 repeat 5 kernel 3 1003000 record 3 1 end kernel 3 3600000000000"
    offsets = clock_offsets(runner, script + " sync 3")[:5]
    assert max(offsets) - min(offsets) < 200


def ring_of_waits(runner, side, price_ns):
    """The log of 700 steps with three stalls each, and each step's outline."""
    layer = f"up 4 {LARGE} record 4 1 wait 3 1 same 3 800000"
    script = f"device 0 stream 3 stream 4 repeat 700 repeat 3 {layer} end down 3 8 sync 3 end"
    log = runner.play("cuda", script, **{f"GPUTAP_SIM_EVENT_{side}_NS": price_ns})
    measured_ns = getattr(log.of(R.RECORD_CALIBRATION)[-1], f"CALIBRATION_MARK_{side}_NS")
    assert measured_ns >= price_ns - 1000
    return log, outline(log).split("s")[:-1]


def test_marks_are_rationed_in_stretches(runner):
    _, steps = ring_of_waits(runner, "DEVICE", 10_000)
    whole = [step.count("w|") == 3 for step in steps]
    assert all(whole[:3]) and sum(whole) < len(steps) / 3
    assert any(step.endswith("k|c") and "w|" not in step for step in steps), "results go on longest"


@pytest.mark.parametrize("side", ["HOST", "DEVICE"])
def test_dear_marks_go_around_single_stalls(runner, side):
    """Marking every edge would cost a third of the run."""
    log, steps = ring_of_waits(runner, side, 80_000)
    run_ns = log.calls[-1].end_ns - log.calls[0].begin_ns
    credit_and_overdraft_ns = 35e6 if side == "HOST" else 95e6
    assert len(log.of(R.RECORD_MARK)) * 80_000 < 0.002 * run_ns + credit_and_overdraft_ns
    assert 0 < max(step.count("|w|") for step in steps[100:]) < 3


def test_the_overlap_that_a_sample_prevents_is_paid_for(runner):
    """Each mark here keeps a kernel from starting 10 us early. Samples have the edges' credit
    beyond its reserve, their own, and the income."""
    runner.run("driver-scenes", "overlap", GPUTAP_SIM_OVERLAP_NS=10_000)
    kernels = true_kernels(runner)
    late = sum(after[0] > before[1] for before, after in itertools.pairwise(kernels))
    marks = runner.counts(*runner.out.iterdir())[R.RECORD_MARK][0]
    run_ns = kernels[-1][1] - kernels[0][0]
    assert late > 100 and marks * 11_500 < 5e6 + 0.002 * run_ns + 50 * 11_500


def test_an_idle_device_earns_no_credit(runner):
    """The results' credit is spent before the pause, which would earn three quarters of it back."""
    burst = "repeat {} same 3 1000 down 3 8 sync 3 end"
    script = f"device 0 stream 3 {burst.format(4000)} sleep_ms 1200 {burst.format(100)}"
    log = runner.play("cuda", script, GPUTAP_MARK_BUDGET="0.1%", GPUTAP_SIM_EVENT_DEVICE_NS=12_000)
    assert sum(step.endswith("k|c") for step in outline(log).split("s")[-101:]) < 60


@pytest.mark.once
def test_loading_a_model_leaves_credit_for_the_first_steps(runner):
    """The marks are so cheap that a busy host does not make them seem dear."""
    load = f"repeat 12000 up 4 {LARGE} record 4 1 end sync 4"
    step = f"kernel 3 9000 up 4 {LARGE} record 4 1 wait 3 1 kernel 3 9000 down 3 8 sync 3"
    script = f"device 0 stream 3 stream 4 {load} repeat 10 {step} end"
    log = runner.play("cuda", script, GPUTAP_SIM_EVENT_HOST_NS=3_000)
    steps = outline(log).split("s")[1:-1]
    assert steps[1:] == ["kc|e|w|k|c"] * 9


def test_a_kernel_that_runs_once_a_step_is_sampled_like_the_rest(runner):
    step = "repeat 100 same 3 5000 end rare 3 90000 same 3 5000 down 3 8 sync 3"
    log = runner.play("cuda", f"device 0 stream 3 repeat 150 {step} end")
    work = log.of(R.RECORD_LAUNCH, R.RECORD_MARK, R.RECORD_COPY)
    sampled = collections.Counter(
        launch.LAUNCH_GRID_X
        for before, launch, after in zip(work, work[1:], work[2:], strict=False)
        if before.type == after.type == R.RECORD_MARK and launch.type == R.RECORD_LAUNCH
    )
    assert sampled[1] >= 3 and sampled[2] >= 3
    assert outline(log).count("|cs") == 150
    assert log.of(R.RECORD_CALIBRATION)[-1].CALIBRATION_HOOK_NS > 0
