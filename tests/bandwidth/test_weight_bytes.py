"""Weight bytes under the ways in which engines load and read their weights."""

import pytest
from bandwidth_support import run_loading_engine
from support import analyzer
from support.truth import run_engine

WEIGHTS = "decode.weight_bytes_per_step"


@pytest.fixture
def weigh(build, tmp_path):
    """Returns the true bytes of a decode step, and the metrics."""

    def run(words):
        truth = run_loading_engine(build, tmp_path, words)
        metrics = analyzer.metrics(build, tmp_path)
        assert metrics["decode.steps"]["value"] == 6
        return truth, metrics

    return run


@pytest.mark.parametrize("allocator", ["", "caching"])
@pytest.mark.parametrize(
    "words",
    [
        "chunked",
        "tied positions rotations",
        "staged chunked",
        "cast chunked",
        "repacked",
        "repacked chunked graphs fused-attention",
        "maps graphs",
        "maps repacked",
        "blas",
        "lt graphs",
        "hip blas",
        "hip lt graphs",
        "blank blas",
    ],
)
def test_a_value(weigh, words, allocator):
    truth, metrics = weigh(f"{words} {allocator}")
    assert metrics[WEIGHTS]["value"] == pytest.approx(truth, rel=0.001)
    assert metrics[WEIGHTS]["basis"] == "inferred"
    assert metrics["decode.weight_coverage"]["value"] >= 0.95


@pytest.mark.parametrize("words", ["drawn", "drawn caching tied fused-attention"])
def test_weights_initialised_on_the_device_are_estimated(weigh, words):
    truth, metrics = weigh(words)
    assert (metrics[WEIGHTS]["value"], metrics[WEIGHTS]["basis"]) == (truth, "estimated")


@pytest.mark.parametrize(
    "words",
    [
        "blank",
        "moe",
        "moe caching repacked",
        "moe maps graphs",
        "moe hashed",
        "moe few hashed",
        "moe few hashed caching graphs",
        "moe shared",
        "moe few shared blas",
        "moe few one-kernel",
    ],
)
def test_a_range_that_holds_the_truth(weigh, words):
    """The experts' kernels have no name that is known."""
    truth, metrics = weigh(words)
    assert metrics[WEIGHTS]["value"] is None
    assert 0 < metrics[WEIGHTS]["low"] <= truth <= metrics[WEIGHTS]["high"]
    share = metrics["decode.model_bandwidth_utilization"]
    assert share["value"] is None
    assert share["reason"].startswith("weights only; ")


@pytest.mark.parametrize("words", ["tower caching", "tower caching blas"])
def test_tensors_that_no_kernel_reads_lower_the_coverage_and_are_not_counted(weigh, words):
    truth, metrics = weigh(words)
    assert metrics[WEIGHTS]["value"] is None
    assert metrics[WEIGHTS]["low"] == pytest.approx(truth, rel=0.001)
    assert 0.7 < metrics["decode.weight_coverage"]["value"] < 0.8


def test_hidden_arguments_give_no_figure(weigh):
    _, metrics = weigh("hip")
    assert metrics[WEIGHTS]["value"] is None and "--model" in metrics[WEIGHTS]["reason"]


@pytest.mark.parametrize("slots", [2, 7, 14, 20, 60])
def test_streamed_weights_with_any_number_of_slots(build, tmp_path, slots):
    """A layer has seven matrices, so with 7 or 14 slots each is always filled from one place."""
    shape = ("--layers", 4, "--offload", 1, "--slots", slots, "--generate", 12)
    [device] = run_engine(build, tmp_path, *shape, logs=tmp_path / "logs", skip_waits=True)
    values = analyzer.values(build, tmp_path / "logs")
    assert values[WEIGHTS] == pytest.approx(device.metrics()[WEIGHTS], rel=0.001)


def test_the_figures_follow_from_the_simulators_timeline(build, tmp_path):
    shape = ("--layers", 4, "--offload", 2, "--batch", 3, "--generate", 12)
    [device] = run_engine(build, tmp_path, *shape, logs=tmp_path / "logs", skip_waits=True)
    metrics = analyzer.metrics(build, tmp_path / "logs")
    values = {name: metric["value"] for name, metric in metrics.items()}
    steps = [step for step in device.steps if step.phase == "decode"]
    weights = device.metrics()[WEIGHTS]
    assert values["decode.tokens_per_s_limit"] == pytest.approx(3 * 1008e9 / weights, rel=0.001)
    assert "weights only" in metrics["decode.model_bandwidth_utilization"]["reason"]
    assert values["decode.model_bandwidth"] == values["decode.bandwidth"]
    busy = metrics["decode.bandwidth_while_busy"]
    assert values["decode.bandwidth"] < busy.get("low", busy["value"])
    copied = values["decode.upload_bytes_per_step"] + values["decode.read_back_bytes_per_step"]
    copies = (op for op in steps[-1].operations if op.kind in ("upload", "read_back"))
    assert copied == sum(op.bytes for op in copies)
    rate = values["decode.tokens_per_s"] / steps[0].tokens
    assert values["decode.pcie_bandwidth"] == pytest.approx(copied * rate)


def test_prompts_of_one_token_leave_the_context_a_range(build, tmp_path):
    shape = ("--layers", 2, "--prompt", 1, "--generate", 21, "--requests", 3, "--batch", 2)
    run_engine(build, tmp_path, *shape, logs=tmp_path / "logs", skip_waits=True)
    context = analyzer.metrics(build, tmp_path / "logs")["decode.context_tokens"]
    assert context["value"] is None and context["low"] <= 11 <= context["high"]


def test_declared_bytes_override_the_launches(build, tmp_path):
    run_engine(build, tmp_path, "--generate", 6, logs=tmp_path / "logs", skip_waits=True)
    metrics = analyzer.metrics(build, "--weight-bytes", "16GiB", tmp_path / "logs")
    assert (metrics[WEIGHTS]["value"], metrics[WEIGHTS]["basis"]) == (2**34, "declared")
    assert metrics["decode.traced_weight_bytes_per_step"]["value"] < 2**30
    assert "over 100%" in metrics["decode.bandwidth_utilization"]["reason"]


def test_bytes_and_peaks_add_up_over_ranks_and_tokens_do_not(build, tmp_path):
    shape = ("--layers", 3, "--threads", 2, "--ranks", "--generate", 12)
    ranks = run_engine(build, tmp_path, *shape, logs=tmp_path / "logs", GPUTAP_SIM_DEVICES=2)
    values = analyzer.values(build, tmp_path / "logs")
    assert values["decode.tokens"] == ranks[0].metrics()["decode.tokens"]
    assert values[WEIGHTS] == pytest.approx(sum(r.metrics()[WEIGHTS] for r in ranks), rel=0.001)
    assert values["gpu.peak_bandwidth"] == 2 * 1008e9
    bandwidth = values[WEIGHTS] * values["decode.tokens_per_s"]
    assert values["decode.bandwidth"] == pytest.approx(bandwidth)
