"""gputap diff and gputap ab, on recorded runs with planted faults."""

import functools
import json
import shutil

import pytest
from support import analyzer, host, llama, truth
from support.comparing import diff
from support.models import MODELS

# Waits are skipped, so a slow device costs nothing, and leaves a busy host little to disturb.
SMALL = ("--layers", 4, "--generate", 48, "--bandwidth", 200)
# So that a run this short has a sample of every kernel
SAMPLED = {"GPUTAP_MARK_BUDGET": "2%"}


@pytest.fixture(scope="module")
def record(build, tmp_path_factory):
    """Records the sample engine, and returns the folder of logs. Equal calls share one."""

    @functools.cache
    def run(*arguments, runs=1, take=0, **variables):
        variables = SAMPLED | {f"GPUTAP_{name}": value for name, value in variables.items()}
        folder = tmp_path_factory.mktemp("run")
        for number in range(runs):
            where = folder / str(number)
            options = {"logs": folder / "logs", "skip_waits": True, "GPUTAP_RUN": where}
            truth.run_engine(build, where, *SMALL, *arguments, **options, **variables)
        return folder / "logs"

    return run


def check_sums(cause):
    assert cause["change"] == pytest.approx(cause["head"] - cause["base"])
    for view in ("causes", "ledger", "modules", "kernels"):
        assert sum(line["change"] for line in cause[view]) == pytest.approx(cause["change"]), view


FAULTS = {
    "kernel": ((), ("--slow-kernel", "gemv_swiglu", "--slow-percent", 60), "compute"),
    "syncs": (("--layer-delay-us", 200), ("--sync-every", 1), None),
    "pageable_copies": (("--mask-kib", 16384), ("--pageable",), "copy_wait"),
    "overlap": (("--offload", 2, "--bandwidth", 25), ("--same-stream",), "copy_wait"),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_planted_regression_fails_and_is_named_first(build, record, kind):
    both, fault, part = FAULTS[kind]
    result = diff(build, record(*both), record(*both, *fault), status=1)
    cause = result["cause"]
    assert cause["causes"][0]["kind"] == kind
    assert cause["causes"][0]["name"] in result["summary"]
    check_sums(cause)
    # What a sync costs is the host's own time, which a busy machine upsets.
    if part:
        assert result["metrics"]["decode.step_time.p50"]["verdict"] == "worse"
        assert cause["causes"][0]["change"] > 0.6 * cause["change"]
        assert cause["ledger"][0]["name"] == part


def test_a_slower_kernel_is_found_in_its_module(build, record):
    cause = diff(build, record(), record(*FAULTS["kernel"][1]), status=1)["cause"]
    kernel = cause["kernels"][0]
    assert (kernel["name"], kernel["kind"]) == ("gemv_swiglu_f16<4>", "slower")
    assert kernel["head"] / kernel["base"] == pytest.approx(1.6, rel=0.05)
    assert cause["modules"][0]["name"] == "mlp"


def test_a_fault_that_is_fixed_is_better(build, record):
    result = diff(build, record(*FAULTS["kernel"][1]), record(), status=0)
    assert result["verdict"] == "better"
    assert "gemv_swiglu_f16<4> is faster" in result["summary"]
    check_sums(result["cause"])


def test_lost_run_ahead_is_lost_overlap(build, record):
    delay = ("--step-delay-us", 500)
    result = diff(build, record(*delay, "--run-ahead"), record(*delay), status=1)
    assert result["cause"]["causes"][0]["kind"] == "overlap"


def test_recaptures_are_counted(build, record):
    result = diff(build, record("--graphs"), record("--graphs", "--recapture-every", 4), status=1)
    assert result["metrics"]["decode.captures_per_step"]["head"] == pytest.approx(0.25, abs=0.03)
    assert result["cause"]["causes"][0]["kind"] == "captures"


def test_a_tracer_names_a_kernel_inside_a_graph(build, record):
    sides = [record("--graphs", *fault, DETAIL="all") for fault in ((), FAULTS["kernel"][1])]
    assert "kernel gemv_swiglu_f16<4> is slower" in diff(build, *sides, status=1)["summary"]
    assert "the recording differs" in diff(build, record("--graphs"), sides[0], status=3)["summary"]
    untimed = diff(build, record("--graphs"), record("--graphs", *FAULTS["kernel"][1]), status=1)
    assert "--detail all" in untimed["summary"]


def test_sensors_give_the_clocks_and_the_energy(build, record):
    long = ("--graphs", "--bandwidth", 5, "--generate", 150)
    slowed = record(*long, SIM_CORE_CLOCK_MHZ=2000)
    assert "the clocks differ" in diff(build, record(*long), slowed, status=3)["summary"]
    hungry = diff(build, record(*long), record(*long, SIM_POWER_MW=325000), status=1)
    assert hungry["summary"].startswith("worse: decode.gpu_energy_per_token")
    assert hungry["metrics"]["decode.gpu_energy_per_token"]["change"] == pytest.approx(
        0.3, abs=0.05
    )


def test_kernels_are_new_gone_or_called_more(build, record):
    plain, some, many = record(), record("--storm", 50), record("--storm", 150)
    for base, head, kind in (
        (plain, some, "new"),
        (some, plain, "gone"),
        (some, many, "more calls"),
    ):
        kernels = diff(build, base, head)["cause"]["kernels"]
        assert [k["kind"] for k in kernels if k["name"] == "scale_row"] == [kind]


def test_counts_are_exact_and_fail_by_themselves(build, record):
    result = diff(build, record(), record("--sync-every", 4), status=1)
    syncs, launches = (result["metrics"][f"decode.{n}_per_step"] for n in ("syncs", "launches"))
    assert [syncs[key] for key in ("base", "head", "low", "high")] == [1, 2, 1, 1]
    assert launches["base"] == launches["head"] == 4 * 12 + 4
    assert result["cause"]["causes"][0]["kind"] == "syncs"
    arguments = ("--ignore", "*.syncs_per_step", "--min-effect", "10%")
    diff(build, record(), record("--sync-every", 4), *arguments, status=0)


def test_allocations_and_bytes_are_counted(build, record):
    head = record("--scratch-kib", 64, "--mask-kib", 256)
    metrics = diff(build, record(), head, status=1)["metrics"]
    assert metrics["decode.allocations_per_step"]["head"] == pytest.approx(1, abs=0.05)
    copied = metrics["decode.copied_bytes_per_step"]
    assert copied["head"] - copied["base"] == 256 * 1024


@pytest.mark.parametrize("arguments", [(), ("--graphs",), ("--solver",)], ids=str)
def test_two_runs_of_the_same_thing_pass(build, record, arguments):
    arguments += ("--bandwidth", 2)
    result = diff(build, record(*arguments), record(*arguments, take=1), status=0)
    assert result["verdict"] == "same"
    assert result["cause"]["causes"] == []
    assert any("run-to-run noise is unmeasured" in note for note in result["notes"])


def test_each_run_in_a_folder_is_a_sample(build, record):
    base, head = record(runs=3), record(*FAULTS["kernel"][1], runs=3)
    logs = sorted(head.iterdir())
    result = diff(build, "--base", base, "--head", *logs, logs[0], status=1)
    assert len(result["base"]) == len(result["head"]) == 3
    assert result["metrics"]["decode.step_time.p50"]["method"] == "welch"
    assert not any("noise" in note for note in result["notes"])


def test_a_saved_report_compares_as_its_log_does(build, record, tmp_path):
    saved = tmp_path / "baseline.json"
    report = analyzer.report(build, record())
    needed = ("schema", "run", "processes", "metrics", "baseline")
    saved.write_text(json.dumps({key: report[key] for key in needed}, sort_keys=True))
    assert len(json.dumps(report["baseline"])) < 16384
    head = record(*FAULTS["kernel"][1])
    direct, through = diff(build, record(), head), diff(build, saved, head)
    for key in ("summary", "metrics", "cause"):
        assert direct[key] == through[key]
    assert len(diff(build, "--base", tmp_path, record(), "--head", head)["base"]) == 1


def test_a_report_of_the_first_release_is_compared_by_whole_phases(build, record, tmp_path):
    report = analyzer.report(build, record())
    del report["baseline"]
    saved = tmp_path / "old.json"
    saved.write_text(json.dumps(report))
    result = diff(build, saved, record(*FAULTS["kernel"][1]), status=1)
    assert "gemv_swiglu" in result["summary"]
    assert any("has no baseline" in note for note in result["notes"])
    diff(build, saved, record(take=1), status=0)
    diff(build, saved, record("--batch", 4), status=3)


@pytest.mark.parametrize(
    ("arguments", "what"),
    [
        (("--ffn", 4096), "model"),
        (("--batch", 4), "workload"),
        (("--prompt", 2048), "workload"),
        (("--solver",), "workload"),
    ],
    ids=str,
)
def test_unlike_runs_are_not_comparable(build, record, arguments, what):
    result = diff(build, record(), record(*arguments), status=3)
    assert result["verdict"] == "not comparable"
    assert any(f"the {what} differs" in reason for reason in result["reasons"])
    assert result["metrics"] == {}


def test_gpus_of_one_name_can_differ(build, record):
    assert "processors is 128" in diff(build, record(), record(SIM_SMS=32), status=3)["summary"]


def test_kernels_inside_graphs_are_counted(build, record):
    # The new kernels are slow, to outweigh the host's time in simulating them.
    storm = ("--storm", 300, "--slow-kernel", "scale_row", "--slow-percent", 1000)
    result = diff(build, record("--graphs"), record("--graphs", *storm), status=1)
    assert "other kernels run: scale_row (new)" in result["summary"]


def test_a_difference_can_be_allowed(build, record):
    result = diff(build, record(), record("--ffn", 4096), "--allow", "gpu,model", status=0)
    assert result["verdict"] == "better"
    assert any(note.startswith("allowed: the model differs") for note in result["notes"])


def test_a_longer_benchmark_of_the_same_steps_is_comparable(build, record):
    diff(build, record(), record("--requests", 3), status=0)


def test_a_truncated_log_is_not_comparable(build, record, tmp_path):
    (log,) = record("--generate", 3000, "--graphs").iterdir()
    (tmp_path / log.name).write_bytes(log.read_bytes()[:-20])
    assert "truncated" in diff(build, log, tmp_path, status=3)["summary"]


def test_an_empty_side_is_not_comparable(build, record, tmp_path):
    assert "no log here" in diff(build, record(), tmp_path, status=3)["summary"]
    (tmp_path / "empty.gputap").touch()
    assert "empty" in diff(build, tmp_path / "empty.gputap", record(), status=3)["summary"]
    (tmp_path / "idle").write_text('{"traceEvents": []}')
    assert "no GPU work" in diff(build, record(), tmp_path / "idle", status=3)["summary"]


def test_every_format_gives_the_verdict(build, record):
    sides = record(), record(*FAULTS["kernel"][1])
    shown = {
        f: analyzer.gputap(build, "diff", "-f", f, *sides) for f in ("text", "markdown", "csv")
    }
    assert {done.returncode for done in shown.values()} == {1}
    assert shown["text"].stdout.startswith("Verdict (simulated): worse: decode.step_time.p50 +")
    assert "| gemv\\_swiglu\\_f16\\<4\\> |" in shown["markdown"].stdout
    assert '\n"decode.step_time.p50","worse",true,"s",' in shown["csv"].stdout


@pytest.mark.once
def test_graphs_switched_off_in_llama_cpp(build, tmp_path):
    for name, graphs in (("base", True), ("again", True), ("head", False)):
        env = host.simulated(build, tmp_path / name)
        llama.bench(MODELS["llama-q4"], env, 64, 128, graphs=graphs)
    result = diff(build, tmp_path / "base", tmp_path / "head", status=1)
    assert result["cause"]["causes"][0]["kind"] == "graphs"
    graphs = result["metrics"]["decode.steps_in_graphs"]
    assert (graphs["base"], graphs["head"]) == (1, 0)
    check_sums(result["cause"])

    # Here the host's time is real, and a machine that is busy enough leaves nothing to compare.
    again = diff(build, tmp_path / "base", tmp_path / "again")
    is_busy = any("on a busy machine" in note for note in again["notes"])
    assert again["status"] in ((0, 3) if is_busy else (0,)), again["summary"]


def ab(build, tmp_path, *arguments):
    env = host.simulated(build, **truth.UNMOVED_WEIGHTS)
    return analyzer.gputap(build, "ab", "-o", tmp_path, *arguments, env=env)


def test_ab_runs_two_commands_in_turns(build, tmp_path):
    clock = f'GPUTAP_CLOCK=monotonic LD_PRELOAD="$LD_PRELOAD:{build}/tests/sim/libsimclock.so"'
    engine = f"{clock} {build}/tests/engine/engine-cuda --layers 2 --generate 32 --bandwidth 5"
    slow = f"{engine} --slow-kernel gemv_swiglu --slow-percent 200"
    order = tmp_path / "order"
    commands = [f"echo {side} | tee -a {order}; {c}" for side, c in (("A", engine), ("B", slow))]
    done = ab(build, tmp_path, "-n", 3, "-f", "json", *commands)
    assert done.returncode == 1, done.stdout[:300] + done.stderr
    assert "".join(order.read_text().split()) == "ABBAAB"
    result = json.loads(done.stdout)
    assert result["metrics"]["decode.step_time.p50"]["method"] == "turns"
    (folder,) = tmp_path.glob("ab-*")
    assert (folder / "head-3.txt").read_text().startswith("B\n")
    assert diff(build, folder / "base", folder / "head")["metrics"] == result["metrics"]


def test_ab_stops_at_the_first_trouble(build, tmp_path):
    engine = [build / "tests/engine/engine-cuda", "--layers", 1, "--vocab", 100, "--generate", 8]
    shell = " ".join(map(str, engine))
    cases = [
        (("--", *engine, "--", shutil.which("false")), "the head command failed", 2),
        (("true", "true"), "the base command used no CUDA or HIP device", 1),
        (("--fail-if", "ttft.p5>1", "--", *engine, "--", *engine), "did you mean ttft.p50?", 1),
        ((shell, f"! mkdir {tmp_path}/once || {shell}"), "head-2.txt", 3),
        (("true",), "usage:", 0),
        (("-n", 0, "true", "true"), "--runs 0", 0),
    ]
    for number, (arguments, message, runs) in enumerate(cases):
        done = ab(build, tmp_path / str(number), *arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
        assert done.stderr.count("gputap: running") == runs
