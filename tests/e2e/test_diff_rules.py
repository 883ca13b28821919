"""The statistics, the checks and the budgets of gputap diff, on reports with chosen numbers."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats
from support import analyzer
from support.comparing import diff

PRIMARY = "decode.step_time.p50"
SERIAL = itertools.count()


def cohort(median, **more):
    times = {"median": median, "mean": median}
    counts = {"launches": 100, "syncs": 1, "in_graphs": 0}
    errors = dict.fromkeys(times | counts, 0)
    ledger = dict.fromkeys(times, {"compute": 1})
    steps = {"phase": "decode", "tokens": 1, "context": 100, "steps": 100, "blocks": 10}
    return steps | times | counts | {"errors": errors, "ledger": ledger} | more


def figure(value, unit, **more):
    return {"value": value, "unit": unit, "basis": "measured"} | more


@pytest.fixture
def save(tmp_path):
    def write(step_s=0.01, *, cohorts=None, metrics=None, device="A card", **baseline):
        number = next(SERIAL)
        usual = {
            PRIMARY: figure(step_s, "s"),
            "decode.tokens_per_s": figure(1 / step_s, "tokens/s"),
            "decode.weight_bytes_per_step": figure(4e9, "bytes"),
            "decode.bandwidth_utilization": figure(0.7, "ratio"),
            "decode.energy_per_token": figure(None, "J", reason="no sensor"),
            "ttft.p50": figure(20 * step_s, "s"),
            "records.lost": figure(0, "count"),
        }
        report = {
            "schema": 1,
            "run": str(number),
            "metrics": usual | (metrics or {}),
            "processes": [{"devices": [device]}],
            "baseline": {"version": 1, "cohorts": cohorts or [cohort(step_s)]} | baseline,
        }
        path = tmp_path / f"{number}.json"
        path.write_text(json.dumps(report))
        return path

    return write


def compare(build, base, head, *arguments, **options):
    return diff(build, "--base", *base, "--head", *head, *arguments, **options)


@pytest.mark.parametrize(
    ("runs", "deviations", "shift"),
    [
        ((5, 5), (0.005, 0.005), 0.02),
        ((3, 3), (0.02, 0.001), 0),
        ((3, 12), (0.03, 0.01), -0.05),
        ((40, 25), (0.01, 0.2), 0.1),
        ((6, 6), (1e-5, 1e-5), 0.5),
    ],
)
def test_welch_agrees_with_scipy(build, save, runs, deviations, shift):
    rng = np.random.default_rng(sum(runs))
    base = 0.01 * rng.lognormal(0, deviations[0], runs[0])
    head = 0.01 * rng.lognormal(shift, deviations[1], runs[1])
    metrics = compare(build, map(save, base), map(save, head))["metrics"]
    for name, power, worse in ((PRIMARY, 1, "greater"), ("decode.tokens_per_s", -1, "less")):
        ours, logs = metrics[name], (power * np.log(head), power * np.log(base))
        test = stats.ttest_ind(*logs, equal_var=False, alternative=worse)
        interval = stats.ttest_ind(*logs, equal_var=False).confidence_interval(
            1 - 2 * ours["alpha"]
        )
        assert ours["method"] == "welch"
        assert ours["base"] == pytest.approx(stats.gmean(base) ** power, rel=1e-9)
        assert ours["p_value"] == pytest.approx(test.pvalue, rel=1e-6, abs=0)
        assert ours["degrees_of_freedom"] == pytest.approx(test.df, rel=1e-6)
        assert [ours["low"], ours["high"]] == pytest.approx(np.expm1(interval), rel=1e-6)


def test_the_fit_of_drift_agrees_with_least_squares(build, save):
    turns = np.arange(10)
    is_head = (turns + 1) // 2 % 2
    logs = (
        np.log(0.01) + 0.02 * is_head + 0.01 * turns + np.random.default_rng(1).normal(0, 0.002, 10)
    )
    paths = np.array([save(np.exp(x), started=1e9 + 60 * i) for i, x in enumerate(logs)])
    ours = compare(build, paths[is_head == 0], paths[is_head == 1], status=1)["metrics"][PRIMARY]

    design = np.column_stack([is_head, turns, np.ones(10)])
    fit, (squares,), *_ = np.linalg.lstsq(design, logs, rcond=None)
    error = np.sqrt(squares / 7 * np.linalg.inv(design.T @ design)[0, 0])
    assert (ours["method"], ours["degrees_of_freedom"]) == ("turns", pytest.approx(7))
    assert ours["p_value"] == pytest.approx(stats.t.sf(fit[0] / error, 7), rel=1e-6, abs=0)
    interval = stats.t.interval(0.99, 7, fit[0], error)
    assert [ours["low"], ours["high"]] == pytest.approx(np.expm1(interval), rel=1e-6)


def test_one_run_a_side_adds_the_blocks_to_the_floor(build, save):
    noisy = [[cohort(t, errors={"median": 0.01 * t})] for t in (0.01, 0.011)]
    ours = diff(build, *(save(cohorts=c) for c in noisy), "--noise-floor", "1%")["metrics"][PRIMARY]
    variance = 2 * 0.01**2 + 2 * 0.01**2
    degrees = variance**2 / (2 * 0.01**4 / 9)
    interval = stats.t.interval(0.99, degrees, np.log(1.1), np.sqrt(variance))
    assert ours["method"] == "floor"
    assert [ours["low"], ours["high"]] == pytest.approx(np.expm1(interval), rel=1e-6)


def test_the_primary_metric_has_half_of_the_false_alarms(build, save):
    metrics = diff(build, save(), save())["metrics"]
    assert metrics[PRIMARY]["alpha"] == 0.005
    assert sum(m["alpha"] for m in metrics.values() if m["gated"]) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("shift", "scatter", "verdict", "status"),
    [
        (0.02, 0.001, "worse", 1),
        (0.008, 0.0001, "same", 0),
        (-0.02, 0.001, "better", 0),
        (0, 0.005, "same", 0),
        (0.03, 0.05, "inconclusive", 3),
    ],
)
def test_worse_needs_significance_and_size(build, save, shift, scatter, verdict, status):
    times = 0.01 * (1 + scatter * np.linspace(-1, 1, 5))
    result = compare(build, map(save, times), map(save, times * (1 + shift)), status=status)
    assert result["verdict"] == verdict


def test_same_rules_out_the_resolution_with_95_percent_confidence(build, save):
    times = 0.01 * (1 + 0.03 * np.linspace(-1, 1, 5))
    result = compare(build, map(save, times), map(save, times * 1.01), status=0)
    test = stats.ttest_ind(np.log(times * 1.01), np.log(times), alternative="less")
    assert result["metrics"][PRIMARY]["high"] > 0.05
    assert f"at most {np.expm1(test.confidence_interval(0.95).high):+.1%}" in result["summary"]


@pytest.mark.parametrize(
    ("step_s", "verdict", "is_hopeful"),
    [(0.0099, "same", False), (0.0094, "same", True), (0.009, "better", False)],
)
def test_a_gain_that_one_run_cannot_prove_is_told(build, save, step_s, verdict, is_hopeful):
    result = diff(build, save(), save(step_s), status=0)
    assert (result["verdict"], "may be better" in result["summary"]) == (verdict, is_hopeful)


def test_one_run_a_side_is_worse_by_a_little_only_if_the_code_shows_it(build, save):
    def run(*times, **more):
        kernel = {"phase": "decode", "calls": 1, "coverage": 1}
        kernels = [
            kernel | {"name": f"k{i}", "time_low": t, "time_high": t} for i, t in enumerate(times)
        ]
        return save(cohorts=[cohort(sum(times), **more)], kernels=kernels)

    base = run(0.008, 0.002)
    assert (
        "2%, as no count or kernel" in diff(build, base, run(0.0083, 0.0021), status=3)["notes"][0]
    )
    diff(build, base, run(0.0083, 0.0021), "--noise-floor", "0.7%", status=1)
    diff(build, base, run(0.0081, 0.00203), status=0)
    diff(build, base, run(0.0088, 0.0022), status=1)
    diff(build, base, run(0.008, 0.0024), status=1)
    diff(build, base, run(0.008, 0.002, 0.0004), status=1)
    assert diff(build, base, run(0.0077, 0.0019, launches=120), status=0)["verdict"] == "better"


def test_a_change_in_the_mix_of_steps_is_no_change(build, save):
    def mix(short, long):
        return save(cohorts=[cohort(0.01, steps=short), cohort(0.03, context=4000, steps=long)])

    result = diff(build, mix(130, 70), mix(70, 130), status=0)
    assert result["metrics"][PRIMARY]["change"] == 0
    assert "70% of the decode steps are alike on both sides" in result["notes"]
    assert "workload" in diff(build, mix(190, 10), mix(10, 190), status=3)["summary"]


def test_stalls_that_spare_the_median_fail_on_the_rate(build, save):
    times = 0.01 * (1 + np.linspace(-0.002, 0.002, 5))
    stalled = [save(cohorts=[cohort(t, mean=1.1 * t)]) for t in times]
    result = compare(build, map(save, times), stalled, status=1)
    assert result["metrics"][PRIMARY]["verdict"] == "same"
    assert result["cause"]["metric"] == "decode.tokens_per_s"


@pytest.mark.parametrize(
    ("preemptions", "fast", "status"), [(0, 0.01, 1), (300, 0.01, 3), (300, 0.014, 1)]
)
def test_a_busy_machine_explains_stalls_and_no_more(build, save, preemptions, fast, status):
    head = save(cohorts=[cohort(0.014, fast=fast)], preemptions_per_s=preemptions)
    diff(build, save(), head, status=status)


def test_counts_are_exact_only_over_the_same_steps(build, save):
    def mix(short, launches):
        steps = [cohort(0.01, steps=short, launches=launches), cohort(0.01, context=900)]
        return save(cohorts=steps)

    diff(build, mix(100, 100), mix(100, 110), status=1)
    diff(build, mix(100, 100), mix(90, 110), status=0)
    diff(build, mix(100, 100), mix(90, 400), status=1)


@pytest.mark.parametrize("runs", [1, 3])
def test_a_one_off_count_in_a_shorter_run_is_no_regression(build, save, runs):
    def side(steps, syncs, error):
        counted = cohort(0.01, steps=steps, syncs=syncs, errors={"syncs": error})
        return [save(cohorts=[counted]) for _ in range(runs)]

    compare(build, side(3, 15 + 1 / 3, None), side(1, 16, None), status=0)
    compare(build, side(200, 1.05, 0.05), side(100, 1.1, 0.1), status=0)
    compare(build, side(200, 15, 0), side(100, 16, 0), status=1)


@pytest.mark.parametrize(("more", "status"), [({}, 1), ({"reason": "too short"}, 0)])
def test_the_bias_of_an_estimated_energy_does_not_average_out(build, save, more, status):
    def side(joules):
        energy = figure(joules, "J", low=0, high=2, **more)
        return [save(metrics={"decode.gpu_energy_per_token": energy}) for _ in range(3)]

    compare(build, side(1), side(1.2), status=status)


def test_runs_with_and_without_contexts_are_matched_without(build, save):
    known = save(cohorts=[cohort(0.01, context=300), cohort(0.01, context=400)])
    diff(build, known, save(cohorts=[cohort(0.01, context=0)]), status=0)
    diff(build, known, save(cohorts=[cohort(0.01, context=3000)]), status=3)


def test_more_launches_pass_if_the_step_got_faster(build, save):
    diff(build, save(), save(cohorts=[cohort(0.01, launches=120)]), status=1)
    diff(build, save(), save(cohorts=[cohort(0.009, launches=120)]), status=0)


def clocked(hertz):
    return {"metrics": {"gpu.core_clock": figure(hertz, "Hz")}}


@pytest.mark.parametrize(
    ("base", "head", "reason", "allow"),
    [
        ({}, {"device": "B card"}, "the GPU differs: A card in", "gpu"),
        ({"engines": 1, "ranks": 2}, {"engines": 1, "ranks": 4}, "2 ranks in", "gpu"),
        (clocked(1.98e9), clocked(1.7e9), "1980 MHz in the base, and 1700 MHz", "clocks"),
        ({"traced": 0}, {"traced": 1}, "the recording differs", "recording"),
        ({}, {"metrics": {"records.lost": figure(7, "count")}}, "lost records: 7", "loss"),
    ],
)
def test_what_makes_runs_not_comparable(build, save, base, head, reason, allow):
    sides = save(**base), save(**head)
    assert reason in diff(build, *sides, status=3)["reasons"][0]
    diff(build, *sides, "--allow", allow, status=0)


def test_clocks_that_wander_on_both_sides_are_noise(build, save):
    base, head = (
        [save(**clocked(f * 1e9)) for f in s] for s in ((1.7, 1.9, 1.8), (1.9, 1.7, 1.95))
    )
    compare(build, base, head, status=0)


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("ttft.p50>200ms", 1),
        ("ttft.p50 > 0.22", 0),
        ("ttft.p50 >= 220000us", 1),
        ("ttft.p50>+15%", 0),
        ("ttft.p50>+5%", 1),
        ("ttft.p50>+15ms", 1),
        ("decode.tokens_per_s<100", 1),
        ("decode.tokens_per_s<-10%", 0),
        ("decode.tokens_per_s<+1%", 1),
        ("decode.bandwidth_utilization<60%", 0),
        ("decode.bandwidth_utilization<0.75", 1),
        ("decode.weight_bytes_per_step>3.8GiB", 0),
        ("decode.weight_bytes_per_step>3.8GB", 1),
        ("decode.syncs_per_step>+0", 0),
        ("decode.launches_per_step>99", 1),
        ("decode.energy_per_token>1000J", 3),
        ("decode.energy_per_token>+1000%", 3),
        ("prefill.syncs_per_step>100", 3),
    ],
)
def test_rules(build, save, rule, status):
    diff(build, save(0.01), save(0.011), "--budgets-only", "--fail-if", rule, status=status)


def test_a_change_past_its_limit_and_within_the_noise_is_undecided(build, save):
    result = diff(build, save(0.01), save(0.01015), "--fail-if", f"{PRIMARY}>+1%", status=3)
    assert "too noisy" in result["budgets"][0]["finding"]


def test_a_utilization_over_100_percent_never_passes(build, save):
    wrong = save(metrics={"decode.bandwidth_utilization": figure(1.3, "ratio")})
    for rule in ("decode.bandwidth_utilization<50%", "decode.bandwidth_utilization<-5%"):
        assert "130%" in diff(build, save(), wrong, "--fail-if", rule, status=3)["summary"]


def test_a_bound_can_break_a_limit_and_cannot_meet_it(build, save):
    bounded = save(metrics={"gpu.busy_time": figure(None, "s", low=2, high=3, reason="idled")})
    for limit, status in ((1, 1), (2.5, 3), (4, 3)):
        diff(build, bounded, "--fail-if", f"gpu.busy_time>{limit}", status=status)


def test_a_limit_inside_a_range_is_not_met(build, save):
    name = "decode.energy_per_token"
    base, head = (save(metrics={name: figure(2, "J", low=1, high=4)}) for _ in range(2))
    for rule, status in ((">1.5", 1), (">3", 3), (">5", 0), ("<1.5", 3), ("<0.5", 0), (">+5%", 3)):
        diff(build, base, head, "--fail-if", name + rule, status=status)


def test_the_times_of_a_phase_that_never_came_meet_no_limit(build, save):
    head = save(metrics={"prefill.steps": figure(0, "count"), "prefill.time": figure(0, "s")})
    assert "no prefill step" in diff(build, head, "--fail-if=prefill.time>1", status=3)["summary"]
    diff(build, head, "--fail-if=prefill.steps>0", status=0)


def test_a_budget_file_needs_no_base(build, save, tmp_path):
    rules = tmp_path / "budget"
    text = "\ufeff# Limits\r\n\r\nttft.p50 > 250\u00a0ms  # agreed\r\n\tdecode.tokens_per_s < 90"
    rules.write_bytes(text.encode())
    result = diff(build, "--budget", rules, save(0.01), status=0)
    assert [budget["limit"] for budget in result["budgets"]] == [0.25, 90]
    assert (result["verdict"], result["summary"]) == (None, "every budget is met")
    assert (
        "tokens_per_s < 90 (83.3)"
        in diff(build, "--budget", rules, save(0.012), status=1)["summary"]
    )


def refusal(build, *arguments):
    done = analyzer.gputap(build, "diff", *arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--fail-if", "decode.token_per_sec<5"), "did you mean decode.tokens_per_s?"),
        (("--fail-if", "TTFT.P50>5"), "did you mean ttft.p50?"),
        (("--fail-if", "syncs_per_step>5"), "did you mean decode.syncs_per_step?"),
        (("--ignore", "decod.*"), "there is no metric decod.*"),
        (("--fail-if", "ttft.p50>5GB"), "the unit of ttft.p50 is s, not bytes"),
        (("--fail-if", "ttft.p50>5%"), "takes a sign"),
        (("--fail-if", "ttft.p50>1,5"), "is no rule"),
        (("--fail-if", "ttft.p50=1"), "is no rule"),
        (("--fail-if", "ttft.p50>1e999"), "is no limit"),
        (("--min-effect", "1"), "give a share"),
        (("--allow", "weather"), "use any of gpu, model"),
        (("--budgets-only",), "needs a rule"),
        (("--budget", "/dev/zero"), "1 MiB"),
        (("--ignore", "*decode\udcf0"), "not UTF-8"),
        (("third",), "usage:"),
    ],
    ids=str,
)
def test_bad_usage(build, save, arguments, message):
    assert message in refusal(build, save(), save(), *arguments)


def test_bad_files(build, save, tmp_path):
    bad, whole = tmp_path / "bad", save().read_text()
    for text, message in (
        (whole[:-30], "cut short"),
        (whole.replace('"version": 1', '"version": 2'), "save the report again"),
        (whole.replace('"steps": 100', '"steps": "many"'), "damaged"),
        (whole.replace('"metrics":', '\n<<<<<<< HEAD\n"metrics":'), "not valid JSON"),
        ('{"schema": 1, "steps": []}', "not a report"),
    ):
        bad.write_text(text)
        assert message in refusal(build, bad, save())
    assert "No such file" in refusal(build, tmp_path / "missing", save())
    assert "needs a base" in refusal(build, save(), "--fail-if", "ttft.p50>+5%")
    for data, message in ((b"# nothing\n", "holds no rule"), (b"\n\nttft.p50\n", "bad:3: ")):
        bad.write_bytes(data)
        assert message in refusal(build, save(), "--budget", bad)


def test_names_stay_text(build, save):
    name = "<b>|\x1b[31m\n@all"
    kernel = {"phase": "decode", "name": name, "calls": 1, "coverage": 1}
    head = save(0.02, kernels=[kernel | {"time_low": 0.01, "time_high": 0.01}])
    assert diff(build, save(), head, status=1)["cause"]["kernels"][0]["name"] == name
    text, markdown = (
        analyzer.gputap(build, "diff", "-f", f, save(), head).stdout for f in ("text", "markdown")
    )
    assert "kernel <b>|\\u{1b}[31m\\u{a}@all is new" in text
    assert "\x1b" not in text + markdown
    assert "<b>" not in markdown
    assert "\\<b\\>\\|" in markdown
