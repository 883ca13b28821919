"""The real llama.cpp binaries, unmodified, on the simulated GPU."""

import dataclasses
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


def check_ttft(build, logs, steps, prompts):
    """A host that loses its processor blurs a step's edge, and that prompt is then not timed."""
    blurred = sum(step["phase"] == "prefill" and step["basis"] != "measured" for step in steps)
    metrics = analyzer.metrics(build, logs)
    count = metrics["ttft.count"]["value"]
    assert prompts - blurred <= count <= prompts
    assert metrics["ttft.p50"]["basis"] == ("measured" if count == prompts else "sampled")


@pytest.fixture
def env(build, tmp_path):
    return host.simulated(build, tmp_path)


@pytest.mark.parametrize(("name", "options", "prompt"), cases(range(13), PROMPTS))
def test_bench(build, tmp_path, env, name, options, prompt):
    generate = 600 if prompt == 7 else 12
    llama.bench(MODELS[name], env, prompt, generate, **options)
    steps = analyzer.steps(build, tmp_path)
    outline = analyzer.outline(steps)
    assert outline == chunks(prompt) + [("decode", 1)] * generate
    check_metrics(build, tmp_path, MODELS[name], outline)
    check_ttft(build, tmp_path, steps, 1)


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
    check_metrics(build, tmp_path, MODELS[name], outline)
    check_ttft(build, tmp_path, steps, len(requests))


def check_against_listing(steps, passes):
    steps = [step for step in steps if not step["warmup"]]
    assert [step["tokens"] for step in steps] == [sum(counts) for counts in passes]
    for index, (step, (prompt_tokens, _)) in enumerate(zip(steps, passes, strict=True)):
        if prompt_tokens:
            assert step["phase"] in ("prefill", "mixed"), index
    pure = [s for s, (prompt_tokens, _) in zip(steps, passes, strict=True) if not prompt_tokens]
    # Only a pass that is split off a batch with a prompt in it may be taken for part of that.
    assert sum(step["phase"] != "decode" for step in pure) <= len(passes) - len(pure)


@pytest.mark.parametrize(("name", "options", "slots"), cases(range(4), (None, 4)))
def test_server_with_overlapping_requests(build, tmp_path, env, name, options, slots):
    """Slots with a cache each split their batches differently from those that share one.

    Beside one live sequence, 512 tokens leave a single prompt token for a pass of its own.
    """
    requests = [(7, 300), (512, 150), (2, 100), (513, 30), (1500, 5)]
    with llama.server(MODELS[name], env, slots=slots, listing=True, **options) as server:
        server.overlapping(requests)
        passes = list(server.passes())
    check_against_listing(analyzer.steps(build, tmp_path), passes)


@pytest.mark.parametrize("name", ["gemma", "gpt2"])
def test_a_lone_prompt_on_two_devices(build, tmp_path, env, name):
    """Their first kernels do not run a block a token, and no decode step gives the scale."""
    llama.bench(MODELS[name], env | {"GPUTAP_SIM_DEVICES": "2"}, 64, 0)
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == chunks(64)


@pytest.mark.parametrize("name", ["llama-q4", "qwen3"])
def test_a_pass_split_by_rows_is_one_step(build, tmp_path, env, name):
    # llama.cpp never frees its split buffer types.
    env = env | {"GPUTAP_SIM_DEVICES": "2", "ASAN_OPTIONS": "detect_leaks=0"}
    llama.bench(MODELS[name], env, 64, 4, "-sm", "row")
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == chunks(64) + [("decode", 1)] * 4


@pytest.mark.parametrize("name", ["llama-q4", "gemma2"])
def test_small_chunks_are_no_decode_beside_larger_ones(build, tmp_path, env, name):
    llama.bench(MODELS[name], env, 300, 5, "-ub", "16,128", warmup=True)
    expected = []
    for chunk in (16, 128):
        expected += ([("prefill", chunk)] * (300 // chunk) + [("prefill", 300 % chunk)]) * 2
        expected += [("decode", 1)] * 6
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == expected


@pytest.mark.parametrize(("name", "is_told"), [("gemma", True), ("gpt2", False)])
def test_a_cache_on_the_host_gives_no_wrong_count(build, tmp_path, env, name, is_told):
    """No positions go up, and for gpt2 nothing but hidden states."""
    llama.bench(MODELS[name], env, 40, 5, "-nkvo", 1)
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    for found, true in zip(outline, chunks(40) + [("decode", 1)] * 5, strict=True):
        assert found == true or (found == ("unknown", None) and not is_told)


def test_unread_chunks_of_an_engine_that_reads_logits_are_no_decode(build, tmp_path, env):
    """Their last kernels, cut short for want of an output, look like a sampler's."""
    with llama.server(MODELS["llama-q8"], env, "-ub", 100, "-nkvo", layers=3, cuda=12) as server:
        server.sequential([(130, 7), (17, 2), (300, 5)])
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert {tokens for phase, tokens in outline if phase == "decode"} == {1}


def test_read_backs_among_streamed_layers_are_no_logits(build, tmp_path, env):
    arguments = ("-ub", 32, "--cpu-moe")
    options = {"layers": 3, "slots": 1, "context": 2048, "flash_attention": False}
    with llama.server(MODELS["deepseek2"], env, *arguments, **options) as server:
        server.sequential([(40, 14), (130, 4)])
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert {tokens for phase, tokens in outline if phase == "decode"} == {1}


def test_a_streamed_norm_is_no_count(build, tmp_path, env):
    """Its 128 weights go up among the inputs, and the products run on 128 processors."""
    llama.bench(MODELS["qwen3"], env, 400, 3, "-ub", 100, layers=4)
    tokens = [step["tokens"] for step in analyzer.steps(build, tmp_path)]
    assert set(tokens[:4]) <= {100, None} and tokens[4:] == [1] * 3


def test_a_streamed_layers_read_back_ends_no_prompt(build, tmp_path, env):
    with llama.server(MODELS["qwen3"], env, "-ub", 100, layers=4, slots=1) as server:
        server.sequential([(17, 6), (700, 4), (130, 4), (130, 4)])
    requests = analyzer.document(build, "steps", "--by", "request", tmp_path)["requests"]
    assert {request["prompt_tokens"] for request in requests} <= {17, 700, 130, None}


def test_a_first_layer_with_its_experts_on_the_host_is_no_other_model(build, tmp_path, env):
    llama.bench(MODELS["gpt-oss"], env, 20, 5, "-ncmoe", 1)
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == chunks(20) + [("decode", 1)] * 5


def test_a_benchmark_that_starts_over_mixes_nothing(build, tmp_path, env):
    llama.batched_bench(MODELS["llama-q4"], env, 16, 4, 16, "-npl", "1,2,4,8")
    expected = []
    for batch in (16, 1, 2, 4, 8):
        expected += [("prefill", 16 * batch)] + [("decode", batch)] * 4
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == expected


def test_bench_warm_up_counts_unless_skipped(build, tmp_path, env):
    llama.bench(MODELS["llama-q4"], env, 7, 0, repetitions=2, warmup=True)
    assert analyzer.outline(analyzer.steps(build, tmp_path)) == [("prefill", 7)] * 3
    assert analyzer.values(build, "--skip", 1, tmp_path)["prefill.tokens"] == 14
    assert "was skipped" in analyzer.gputap(build, "report", "--skip", 3, tmp_path).stdout


def test_sequences_that_share_a_prompt_decode(build, tmp_path, env):
    """The bench copies the prompt's cache, and runs one token to have the copy made."""
    llama.batched_bench(MODELS["llama-q4"], env, 7, 3, 4, "-pps")
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert outline == [("prefill", 7), ("decode", 1), *[("decode", 4)] * 3]


@pytest.mark.parametrize("least_odds", [0, 0.75])
def test_a_draft_model_gives_steps_but_no_rate(build, tmp_path, env, least_odds):
    model = MODELS["llama-q4"]
    draft = dataclasses.replace(MODELS["llama-tiny"], vocab=model.vocab)
    more = ("-md", draft.path, "-ngld", 99, "--draft-max", 4, "--draft-p-min", least_odds)
    with llama.server(model, env, *more, listing=True) as server:
        server.complete(7, 20)
        passes = [sum(counts) for counts in server.passes()]
    prompt, *steps = (step for step in analyzer.steps(build, tmp_path) if not step["warmup"])
    assert (prompt["phase"], prompt["tokens"]) == ("prefill", 7)
    # The listing has the draft model's passes too: its prompt, then one token, or two to catch up.
    tokens, listed = [step["tokens"] for step in steps], iter(passes[2:])
    assert all(count in listed for count in tokens)
    assert [n for n in tokens if n > 2] == [n for n in passes[2:] if n > 2]
    assert len(steps) <= 19 < 5 * len(steps)
    assert {(step["phase"], step["speculative"]) for step in steps} == {("decode", True)}
    assert analyzer.values(build, tmp_path)["decode.tokens_per_s"] is None


def test_weights_of_two_models_in_a_row_come_with_their_range(build, tmp_path, env):
    large, small = MODELS["llama-q4"], MODELS["qwen3"]
    llama.bench(large, env, 7, 4, "-m", small.path)
    weights = analyzer.metrics(build, tmp_path)["decode.weight_bytes_per_step"]
    assert (weights["low"], weights["high"]) == (small.device_bytes, large.device_bytes)
    assert "several models" in weights["reason"]


@pytest.mark.parametrize("on_host", ["experts", "layers"])
@pytest.mark.parametrize("prompt", [31, 600])
def test_round_trips_inside_a_pass_do_not_cut_it(build, tmp_path, env, on_host, prompt):
    if on_host == "experts":
        llama.bench(MODELS["moe"], env, prompt, 4, "-ncmoe", 4)
    else:
        llama.bench(MODELS["llama-q4"], env, prompt, 4, layers=4)
    outline = analyzer.outline(analyzer.steps(build, tmp_path))
    assert outline == chunks(prompt) + [("decode", 1)] * 4
