"""The real llama.cpp binaries, unmodified, on the simulated GPU."""

import itertools

import pytest
from support import analyzer, host, llama
from support.models import DENSE, MODELS

CHUNK = 512
PROMPTS = (2, 7, 513, 1500)
BATCHES = (1, 4, 12)
BUILDS = [
    {"cuda": cuda, "graphs": graphs, "flash_attention": flash}
    for cuda, graphs, flash in itertools.product((13, 12), (True, False), (True, False))
]


def cases(quick, *axes):
    """Every model on every build is long. `quick` of them, spread over all axes, run always."""
    whole = list(itertools.product(DENSE, BUILDS, *axes))
    chosen = [
        (DENSE[i % len(DENSE)], BUILDS[3 * i % len(BUILDS)], *(a[i % len(a)] for a in axes))
        for i in quick
    ]
    return [
        pytest.param(
            *case,
            id="-".join(map(str, [case[0], *map(int, case[1].values()), *case[2:]])),
            marks=() if case in chosen else pytest.mark.long,
        )
        for case in whole
    ]


def chunks(prompt):
    return [("prefill", min(CHUNK, prompt - done)) for done in range(0, prompt, CHUNK)]


def check_metrics(build, logs, model, outline):
    values = analyzer.values(build, logs)
    for phase in ("prefill", "decode"):
        assert values[f"{phase}.tokens"] == sum(n for p, n in outline if p == phase)
    assert values["records.lost"] == values["calls.blind"] == 0
    assert values["decode.weight_bytes_per_step"] == pytest.approx(model.device_bytes, rel=0.01)
    return values


@pytest.fixture
def env(build, tmp_path):
    return host.simulated(build, tmp_path)


@pytest.mark.parametrize(("name", "options", "prompt"), cases(range(13), PROMPTS))
def test_bench(build, tmp_path, env, name, options, prompt):
    generate = 600 if prompt == 7 else 12
    llama.bench(MODELS[name], env, prompt, generate, **options)
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert outline == chunks(prompt) + [("decode", 1)] * generate
    assert check_metrics(build, tmp_path, MODELS[name], outline)["ttft.count"] == 1


@pytest.mark.parametrize(
    ("name", "options", "prompt", "batch"), cases(range(4, 13), PROMPTS, BATCHES)
)
def test_batched_bench(build, tmp_path, env, name, options, prompt, batch):
    llama.batched_bench(MODELS[name], env, prompt, 6, batch, **options)
    steps = analyzer.steps(build, tmp_path)
    assert (steps[0]["tokens"], steps[0]["warmup"]) == (16, True)
    outline = analyzer.outline(steps)
    assert outline[-6:] == [("decode", batch)] * 6
    assert {phase for phase, _ in outline[:-6]} == {"prefill"}
    assert sum(tokens for _, tokens in outline[:-6]) == prompt * batch
    check_metrics(build, tmp_path, MODELS[name], outline)


@pytest.mark.parametrize(("name", "options"), cases(range(8, 12)))
def test_server_with_one_request_at_a_time(build, tmp_path, env, name, options):
    requests = [(2, 5), (513, 600), (7, 1), (1500, 9), (7, 3)]
    with llama.server(MODELS[name], env, **options) as server:
        timings = server.sequential(requests)
    steps = analyzer.steps(build, tmp_path)
    assert (steps[0]["tokens"], steps[0]["warmup"]) == (2, True)
    outline = analyzer.outline(steps)
    # With a sliding window the server saves its cache 64 tokens before a prompt's end.
    tail = 64 if name == "gemma2" else 0
    expected = []
    for timing in timings:
        prompt = timing["prompt_n"]
        expected += chunks(prompt - tail) + chunks(tail) if prompt > tail else chunks(prompt)
        expected += [("decode", 1)] * (timing["predicted_n"] - 1)
    assert outline == expected
    assert check_metrics(build, tmp_path, MODELS[name], outline)["ttft.count"] == len(requests)


@pytest.mark.parametrize(("name", "options", "cache"), cases(range(2), ("-kvu", "-cb")))
def test_server_with_overlapping_requests(build, tmp_path, env, name, options, cache):
    """With one cache for all, and with one for each slot, which splits batches differently."""
    requests = [(7, 400), (512, 200), (2, 100), (513, 30)]
    with llama.server(MODELS[name], env, cache, slots=4, context=1024, **options) as server:
        timings = server.overlapping(requests)
    steps = [step for step in analyzer.steps(build, tmp_path) if not step["warmup"]]
    prompt_tokens = sum(timing["prompt_n"] for timing in timings)
    fed_back = sum(timing["predicted_n"] - 1 for timing in timings)
    assert sum(step["tokens"] for step in steps) == prompt_tokens + fed_back
    assert {step["phase"] for step in steps} <= {"prefill", "mixed", "decode"}
    # Each prompt ends in an output row, in a pass that may have only that token.
    rows = [step["outputs"] for step in steps if step["phase"] != "decode" and step["outputs"]]
    assert len(rows) >= len(requests)
    assert all(s["tokens"] == s["outputs"] for s in steps if s["phase"] == "decode")
    assert max(step["tokens"] for step in steps if step["phase"] == "decode") > 1


def test_a_prompt_token_left_alone_in_a_pass_is_not_decode(build, tmp_path, env):
    with llama.server(MODELS["llama-q4"], env, "-kvu", slots=2, context=2048) as server:
        server.overlapping([(7, 1500), (512, 2)])
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    phase, tokens = outline[[tokens for _, tokens in outline].index(512) + 1]
    assert tokens == 1
    assert phase in ("prefill", "mixed")


def test_bench_warm_up_counts_unless_skipped(build, tmp_path, env):
    llama.bench(MODELS["llama-q4"], env, 7, 0, repetitions=2, warmup=True)
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == [("prefill", 7)] * 3
    assert analyzer.values(build, "--skip", 1, tmp_path)["prefill.tokens"] == 14


def test_experts_give_a_bound_and_no_value(build, tmp_path, env):
    model = MODELS["moe"]
    llama.bench(model, env, 7, 4)
    weights = analyzer.metrics(build, tmp_path)["decode.weight_bytes_per_step"]
    assert weights["value"] is None
    assert model.step_bytes < weights["high"] <= model.device_bytes


@pytest.mark.parametrize("on_host", ["experts", "layers"])
@pytest.mark.parametrize("prompt", [31, 600])
def test_round_trips_inside_a_pass_do_not_cut_it(build, tmp_path, env, on_host, prompt):
    if on_host == "experts":
        llama.bench(MODELS["moe"], env, prompt, 4, "-ncmoe", 4)
    else:
        llama.bench(MODELS["llama-q4"], env, prompt, 4, layers=4)
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert outline == chunks(prompt) + [("decode", 1)] * 4
