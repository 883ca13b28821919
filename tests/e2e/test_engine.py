"""The analyzer's figures against the truth of the sample engine on the simulated GPU."""

import pytest
from support import analyzer, truth

APIS = ("cuda", "cudart", "hip")
ATTEMPTS = 5
SMALL = ("--hidden", 512, "--ffn", 1408, "--vocab", 4000)


@pytest.fixture
def profile(build, tmp_path):
    """Runs the engine; returns its truth, the report's metrics and the steps.

    The simulator skips its waits, so that a busy machine cannot make a sync return late.
    """

    def run(*arguments, name="run", **variables):
        logs = tmp_path / name / "logs"
        devices = truth.run_engine(
            build, tmp_path / name, *arguments, logs=logs, skip_waits=True, **variables
        )
        device = devices[0] if len(devices) == 1 else devices
        return device, analyzer.metrics(build, logs), analyzer.steps(build, logs)

    return run


@pytest.fixture
def profile_within(profile):
    """Runs the engine, and holds the metrics named in `errors` to those shares of the truth.

    A host that loses its processor in the only prompt's first upload leaves that step's figures
    open. So the run may be repeated, which does not help a method that is wrong.
    """

    def run(errors, *arguments, **variables):
        for attempt in range(ATTEMPTS):
            device, metrics, steps = profile(*arguments, name=f"run{attempt}", **variables)
            assert analyzer.outline(steps) == true_outline(device)
            true = device.metrics()
            found = {name: metrics[name]["value"] for name in errors}
            wanted = {name: pytest.approx(true[name], rel=errors[name]) for name in errors}
            if found == wanted:
                break
        assert found == wanted
        return true, metrics

    return run


def true_outline(device):
    return [(step.phase, step.tokens) for step in device.steps]


def holds(metric, value):
    return metric["low"] <= value <= metric["high"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "shape",
    [
        (),
        ("--graphs", "--generate", 300),
        ("--logits", "--batch", 4, "--prompt", 7),
        ("--run-ahead", "--graphs", "--tied", "--arena"),
        ("--chunk", 128, "--prompt", 513, "--requests", 3, "--pause-ms", 20, "--generate", 12),
    ],
    ids=["eager", "graphs", "batch", "run-ahead", "chunks"],
)
def test_dense(profile_within, api, shape):
    names = (
        "decode.step_time.p50",
        "decode.tokens_per_s",
        "decode.weight_bytes_per_step",
        "decode.bandwidth",
        "prefill.tokens_per_s",
        "ttft.p50",
        "gpu.span",
    )
    true, metrics = profile_within(dict.fromkeys(names, 0.01), *shape, api=api)
    for name in ("calls.launches", "gpu.kernels", "prefill.tokens", "decode.tokens"):
        assert metrics[name]["value"] == true[name], name
    assert metrics["decode.bandwidth_utilization"]["value"] == pytest.approx(
        true["decode.bandwidth"] / 1008e9, rel=0.01
    )
    assert holds(metrics["gpu.busy_time"], true["gpu.busy_time"])
    assert metrics["records.lost"]["value"] == 0


@pytest.mark.parametrize("api", ["cuda", "hip"])
@pytest.mark.parametrize(
    "shape",
    [
        ("--offload", 4, "--generate", 16),
        ("--offload", 8, "--same-stream", "--generate", 16),
        ("--offload", 2, "--slots", 2, "--hidden", 1024, "--ffn", 2816, "--generate", 500),
    ],
    ids=["copy-stream", "same-stream", "past-the-credit"],
)
def test_copy_wait_of_streamed_weights(profile_within, api, shape):
    errors = {
        "prefill.copy_wait_time": 0.05,
        "decode.copy_wait_time": 0.05,
        "decode.step_time.p50": 0.01,
        "decode.weight_bytes_per_step": 0.01,
    }
    profile_within(errors, *shape, api=api)


def test_copies_inside_a_graph_give_a_range(profile):
    device, metrics, _ = profile("--offload", 4, "--graphs", "--generate", 16)
    wait = metrics["decode.copy_wait_time"]
    assert wait["value"] is None
    assert holds(wait, device.metrics()["decode.copy_wait_time"])
    assert metrics["decode.ledger.compute"]["value"] < 0.1 * metrics["decode.time"]["value"]


def test_time_adds_up(profile):
    _, metrics, steps = profile("--offload", 2, "--requests", 2, "--generate", 150, *SMALL)
    parts = ("compute", "copy_wait", "host", "gputap", "residual")
    for step in steps:
        assert min(step[part] for part in parts) >= 0
        assert sum(step[part] for part in parts) == pytest.approx(step["time"], abs=1e-12)
        assert step["time"] == pytest.approx((step["end_ns"] - step["start_ns"]) / 1e9)
    for phase in ("load", "prefill", "decode", "between", "gpu"):
        total = sum(metrics[f"{phase}.ledger.{part}"]["value"] for part in parts)
        assert total == pytest.approx(metrics[f"{phase}.time"]["value"], abs=1e-9)


def test_a_fat_prefill_kernel_moves_no_decode_figure(profile, profile_within):
    """Against the truth of each run, since the host's share differs from run to run."""
    _, lean, _ = profile("--graphs", name="lean")
    names = ("ttft.p50", "decode.tokens_per_s", "decode.step_time.p50", "decode.bandwidth")
    _, fat = profile_within(dict.fromkeys(names, 0.01), "--graphs", "--fat-prefill-us", 200_000)
    assert fat["ttft.p50"]["value"] > 0.2
    for name in ("decode.tokens", "decode.weight_bytes_per_step"):
        assert fat[name]["value"] == lean[name]["value"]
    assert fat["decode.ledger.compute"]["low"] <= lean["decode.ledger.compute"]["high"]


@pytest.mark.parametrize("shape", [(), ("--graphs", "--batch", 3), ("--offload", 3)], ids=str)
def test_scrambled_names_leave_the_steps(profile, shape):
    device, _, steps = profile("--scramble", "--chunk", 100, "--generate", 8, *SMALL, *shape)
    assert analyzer.outline(steps) == true_outline(device)
    assert [step["kernels"] for step in steps] == [step.kernels for step in device.steps]


@pytest.mark.parametrize("api", ["cuda", "hip"])
@pytest.mark.parametrize("detail", ["default", "all"])
def test_a_mostly_idle_gpu_gets_a_range_that_holds(profile, api, detail):
    device, metrics, _ = profile(
        "--busy-percent", 20, "--generate", 16, api=api, GPUTAP_DETAIL=detail, GPUTAP_CUPTI="off"
    )
    busy = metrics["gpu.busy_time"]
    assert holds(busy, device.metrics()["gpu.busy_time"])
    assert busy["value"] is None or busy["value"] == pytest.approx(busy["high"], rel=0.1)
    compute = sum(step.compute_ns for step in device.phase("decode")) / 1e9
    assert compute < 0.3 * metrics["decode.time"]["value"]
    assert holds(metrics["decode.ledger.compute"], compute)


def test_the_wait_for_small_copies_is_an_estimate(profile):
    device, metrics, _ = profile("--generate", 8)
    wait = metrics["decode.copy_wait_time"]
    assert wait["basis"] == "estimated"
    assert holds(wait, device.metrics()["decode.copy_wait_time"])


def test_no_marks_still_give_steps_but_no_copy_wait(profile):
    device, metrics, steps = profile("--offload", 2, "--generate", 8, GPUTAP_MARK_BUDGET=0)
    assert analyzer.outline(steps) == true_outline(device)
    assert metrics["decode.copy_wait_time"]["value"] is None
    assert holds(metrics["decode.copy_wait_time"], device.metrics()["decode.copy_wait_time"])


def test_kernel_times(build, tmp_path, profile):
    device, _, _ = profile("--generate", 12, GPUTAP_DETAIL="all", GPUTAP_CUPTI="off")
    rows = analyzer.document(build, "kernels", tmp_path / "run/logs")["kernels"]
    assert sum(row["calls"] for row in rows) == len(device.kernels)
    row = next(row for row in rows if row["name"] == "gemv_swiglu_f16<4>")
    (times,) = (t for name, t in device.kernel_times_ns.items() if "gemv_swiglu" in name)
    assert row["calls"] == len(times)
    assert row["time"] == pytest.approx(sum(times) / 1e9, rel=0.03)


def test_engines_side_by_side_add_up(profile):
    devices, metrics, steps = profile(
        "--threads", 2, "--generate", 200, "--step-delay-us", 500, *SMALL, GPUTAP_SIM_DEVICES=2
    )
    lanes = {step["lane"] for step in steps}
    assert len(lanes) == 2
    for lane in lanes:
        assert analyzer.outline(s for s in steps if s["lane"] == lane) == true_outline(devices[0])
    assert metrics["decode.tokens"]["value"] == 2 * 199
    assert metrics["gpu.peak_bandwidth"]["value"] == 2 * 1008e9


@pytest.mark.parametrize("program", ["--solver", "--pipeline"])
def test_a_program_that_is_no_llm(build, tmp_path, profile, program):
    device, metrics, steps = profile(program)
    assert not steps
    assert metrics["gpu.kernels"]["value"] == len(device.kernels)
    assert metrics["gpu.copies"]["value"] == len(device.copies)
    assert metrics["decode.tokens_per_s"]["value"] is None
    text = analyzer.gputap(build, "report", tmp_path / "run/logs").stdout
    for expected in ("no generation loop found", "LEDGER", "KERNEL", "uploads", "simulated"):
        assert expected in text


def test_a_last_layer_that_looks_like_a_sampler_is_no_decode(build, tmp_path):
    logs = tmp_path / "logs"
    shape = ("--hidden", 1024, "--ffn", 704, "--prompt", 64, "--chunk", 8)
    (device,) = truth.run_engine(build, tmp_path, *shape, "--generate", 6, logs=logs)
    assert analyzer.outline(analyzer.steps(build, logs)) == true_outline(device)


def test_the_programs_timing_events_are_not_surely_work(build, tmp_path):
    logs = tmp_path / "logs"
    shape = ("--layers", 3, "--hidden", 256, "--ffn", 704, "--vocab", 3000, "--bandwidth", 20)
    arguments = (*shape, "--generate", 30, "--run-ahead", "--time-kernels")
    (device,) = truth.run_engine(
        build, tmp_path, *arguments, logs=logs, GPUTAP_SIM_EVENT_DEVICE_NS=8000
    )
    busy = analyzer.metrics(build, logs)["gpu.busy_time"]
    assert busy["low"] <= device.metrics()["gpu.busy_time"] <= busy["high"]


def test_a_context_that_ends_amid_other_threads_captures_loses_no_mark(build, tmp_path):
    logs = tmp_path / "logs"
    shape = ("--layers", 8, "--hidden", 256, "--ffn", 704, "--vocab", 2000, "--generate", 100)
    arguments = (*shape, "--graphs", "--recapture-every", 1, "--threads", 6)
    truth.run_engine(build, tmp_path, *arguments, logs=logs, GPUTAP_SIM_DEVICES=6)
    assert analyzer.values(build, logs)["records.lost"] == 0
