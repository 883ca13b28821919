"""Each planted fault comes first, with the size that it had on the simulated device."""

import itertools
import statistics
from pathlib import Path

import pytest
from support import analyzer, host, llama, truth
from support.ledger import assert_adds_up
from support.models import MODELS
from support.tracers import real

ATTEMPTS = 4
# Kernels of 7 ms a step leave a slow, shared host ahead of the device.
ROOMY = "--hidden 512 --ffn 1408 --vocab 4000 --bandwidth 8 --prompt 16"
GAP_NS = 1000


def gaps_after(step, name):
    """Between each kernel with that name and the next."""
    kernels = [o for o in step.operations if o.kind == "kernel"]
    return [b.start_ns - a.end_ns for a, b in itertools.pairwise(kernels) if name in a.name]


def is_replayed(step):
    return len({o.submit_ns for o in step.operations if o.kind == "kernel"}) < 5


def copies_ns(steps):
    return sum(o.end_ns - o.start_ns for s in steps for o in s.operations if o.bytes > 65536)


def idle_ns(steps):
    return sum(sum(gaps_after(step, "")) - GAP_NS * step.kernels for step in steps)


def storm_ns(steps):
    """From the end of the kernel before the storm to the end of its last."""
    total = 0
    for step in steps:
        storm = [i for i, o in enumerate(step.operations) if "scale_row" in o.name]
        total += step.operations[storm[-1]].end_ns - step.operations[storm[0] - 1].end_ns
    return total


def eager_excess_ns(steps):
    usual_ns = statistics.mean(step.time_ns for step in steps[1:] if is_replayed(step))
    return sum(step.time_ns - usual_ns for step in steps if not is_replayed(step))


def capturing_ns(steps):
    """Every third step captures between its uploads and its launch."""
    return sum(s.operations[2].submit_ns - s.operations[1].end_ns for s in steps[2::3])


def between_steps_ns(steps):
    return sum(step.operations[0].submit_ns - step.start_ns for step in steps)


FAULTS = {
    "exposed_copies": (
        "--offload 2 --same-stream",
        {"GPUTAP_SIM_LINK_MB_S": 4000},
        lambda steps: sum(s.copy_wait_ns for s in steps),
    ),
    "pageable_copies": ("--mask-kib 16384 --pageable", {}, copies_ns),
    "launch_bound": ("--launch-delay-us 200", {}, idle_ns),
    "launch_storm": ("--storm 3000", {}, storm_ns),
    "out_of_graphs": ("--graphs --eager-every 3 --launch-delay-us 200", {}, eager_excess_ns),
    "recaptures": ("--graphs --recapture-every 3 --launch-delay-us 50", {}, capturing_ns),
    "needless_syncs": (
        "--sync-every 1 --layer-delay-us 300",
        {},
        lambda steps: sum(sum(gaps_after(step, "add_residual")[1::2]) for step in steps),
    ),
    "allocation": (
        "--scratch-kib 64",
        {"GPUTAP_SIM_ALLOC_NS": 500_000},
        lambda steps: between_steps_ns(steps[1:]),
    ),
    "timing_events": (
        "--time-kernels",
        {"GPUTAP_SIM_EVENT_DEVICE_NS": 5000},
        lambda steps: sum(2 * 5000 * step.kernels for step in steps),
    ),
    "turnaround": ("--graphs --step-delay-us 4000", {}, between_steps_ns),
}


def profile(build, directory, options, skip_waits=True, **variables):
    logs = directory / "logs"
    devices = truth.run_engine(
        build, directory, *options.split(), logs=logs, skip_waits=skip_waits, **variables
    )
    return devices, analyzer.report(build, logs)["findings"]


def first_and_size(attempt):
    """A host that loses its processor adds faults of its own, so a run may be repeated. That does
    not help a method that is wrong."""
    for number in range(ATTEMPTS):
        findings, kind, true_ns = attempt(number)
        found = findings and (findings[0]["finding"], findings[0]["saving"])
        if found == (kind, pytest.approx(true_ns / 1e9, rel=0.1)):
            break
    assert found == (kind, pytest.approx(true_ns / 1e9, rel=0.1))
    return findings[0]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_fault_comes_first(build, tmp_path, kind):
    options, variables, true_size_ns = FAULTS[kind]

    def attempt(number):
        whole = f"{ROOMY} --generate 14 --batch 2 {options}"
        [device], findings = profile(build, tmp_path / str(number), whole, **variables)
        return findings, kind, true_size_ns(device.phase("decode"))

    finding = first_and_size(attempt)
    assert finding["saving_per_token"] == pytest.approx(finding["saving"] / 26)
    assert finding["evidence"] and finding["remedy"]


def test_a_grid_that_grows_with_every_token_hides_nothing(build, tmp_path):
    """The run outlasts the credit, so there are too few samples to take one of each grid."""
    options = "--layers 2 --hidden 256 --ffn 512 --prompt 500 --generate 300 --growing-grid"
    options += " --launch-delay-us 30 --ready-ms 50"
    _, findings = profile(build, tmp_path, options, GPUTAP_MARK_BUDGET="0.03%")
    assert [finding["finding"] for finding in findings[:1]] == ["launch_bound"]


def test_a_run_of_prompts_alone_can_be_launch_bound(build, tmp_path):
    _, findings = profile(
        build, tmp_path, f"{ROOMY} --generate 1 --requests 8 --launch-delay-us 400"
    )
    assert [(f["finding"], f["phase"]) for f in findings[:1]] == [("launch_bound", "prefill")]


@pytest.mark.once
def test_a_straggling_rank(build, tmp_path):
    def attempt(number):
        options = f"{ROOMY} --generate 14 --threads 2 --ranks --straggle-percent 25"
        (quick, slow), findings = profile(
            build, tmp_path / str(number), options, skip_waits=False, GPUTAP_SIM_DEVICES=2
        )
        own_ns = [
            sum(
                o.end_ns - o.start_ns
                for s in d.phase("decode")
                for o in s.operations
                if o.kind == "kernel" and "nccl" not in o.name
            )
            for d in (quick, slow)
        ]
        return findings, "straggler", own_ns[1] - own_ns[0]

    assert "on device 1," in first_and_size(attempt)["evidence"]


@pytest.mark.parametrize("api", ["cudart", "hip"])
def test_a_storm_names_its_function_and_line(build, tmp_path, api):
    def attempt(number):
        options = "--generate 2 --storm 40000"
        [device], findings = profile(build, tmp_path / str(number), options, api=api)
        return findings, "launch_storm", storm_ns(device.phase("decode"))

    finding = first_and_size(attempt)
    source = (Path(__file__).parents[1] / "engine/forward.c").read_text().splitlines()
    assert (finding["function"], Path(finding["file"]).name) == ("scale_row_by_row", "forward.c")
    assert "options->storm" in source[int(finding["line"]) - 2]
    assert finding["evidence"].startswith("40000 tiny launches")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--graphs --generate 300",
        "--graphs --logits --batch 4 --requests 3 --pause-ms 5 --chunk 8",
        "--graphs --run-ahead --step-delay-us 1000",
        "--offload 2 --generate 6",
        "--solver",
    ],
)
def test_a_healthy_run_has_none(build, tmp_path, options):
    _, findings = profile(build, tmp_path, f"{ROOMY} --generate 24 {options}")
    assert findings == []
    assert "Findings: none" in analyzer.gputap(build, "report", tmp_path / "logs").stdout


@pytest.mark.parametrize(
    ("more", "storms"), [("", []), ("--scramble", []), ("--storm 3000", [3000])]
)
def test_a_deep_model_is_no_storm_and_hides_none(build, tmp_path, more, storms):
    options = f"--layers 256 --hidden 512 --ffn 1408 --bandwidth 50 --generate 5 --prompt 8 {more}"
    _, findings = profile(build, tmp_path, options)
    found = [f["evidence"].split()[0] for f in findings if f["finding"] == "launch_storm"]
    assert list(map(int, found)) == storms


def test_a_long_prefill_hides_no_fault_of_decode(build, tmp_path):
    options = f"{ROOMY} --generate 24 --step-delay-us 3000 --fat-prefill-us 10000000"
    _, findings = profile(build, tmp_path, options)
    assert [(f["finding"], f["phase"]) for f in findings] == [("turnaround", "decode")]


def test_copies_inside_a_graph_are_not_passed_as_healthy(build, tmp_path):
    profile(build, tmp_path, f"{ROOMY} --generate 8 --offload 2 --graphs")
    assert "was not attributed" in analyzer.gputap(build, "report", tmp_path / "logs").stdout


@pytest.mark.once
@pytest.mark.parametrize("name", ["llama-q4", "moe"])
def test_llama_is_healthy(build, tmp_path, name):
    llama.bench(MODELS[name], host.simulated(build, tmp_path), 600, 300)
    assert analyzer.report(build, tmp_path)["findings"] == []


@pytest.mark.once
def test_experts_on_the_cpu_are_round_trips(build, tmp_path):
    llama.bench(MODELS["moe"], host.simulated(build, tmp_path), 0, 24, "-ncmoe", 8)
    assert "round_trips" in [f["finding"] for f in analyzer.report(build, tmp_path)["findings"]]


@pytest.mark.once
@pytest.mark.parametrize(
    "name",
    [
        "vllm_rtx3090_gptoss20b_17steps",
        "vllm_amd_1decode_fullgraph",
        "vllm_amd_1mixed_piecewise",
        "sglang_mi300x_qwen3-8b_1decode",
        "neg_h100_bert",
        *(
            pytest.param(name, marks=pytest.mark.long)
            for name in (
                "vllm_gb10_qwen35-27b_10decode",
                "vllm_b200_tp8_1prefill_eager",
                "sglang_mi300x_qwen3-8b_1prefill",
                "hf_h100_qwen15-05b_1forward",
                "neg_kineto2021_resnet50_train",
            )
        ),
    ],
)
def test_a_real_trace_is_healthy_and_adds_up(build, name):
    report = analyzer.report(build, real(name))
    assert report["findings"] == []
    assert_adds_up(report["metrics"])
    assert report["metrics"]["gpu.ledger.residual"]["value"] == 0
