"""The bytes that the real llama.cpp reads in a decode step, on the simulated GPU."""

import dataclasses

import pytest
from support import analyzer, host, llama, models
from support.models import MODELS

WEIGHTS = "decode.weight_bytes_per_step"
MIXTURES = [name for name, model in MODELS.items() if model.experts]

pytestmark = pytest.mark.once


@pytest.fixture
def env(build, tmp_path):
    return host.simulated(build, tmp_path)


def cache_bytes(model, tokens):
    """Of a model whose layers all keep half-precision keys and values."""
    return tokens * model.layers * model.kv_heads * model.head_size * 2 * 2


@pytest.mark.parametrize("name", ["llama-kmix", "qwen3", *MIXTURES])
def test_one_token_with_no_flag_and_with_the_model(build, tmp_path, env, name):
    model = MODELS[name]
    llama.bench(model, env, 7, 4)
    traced = analyzer.metrics(build, tmp_path)[WEIGHTS]
    declared = analyzer.metrics(build, "--model", model.path, tmp_path)[WEIGHTS]
    assert (traced["basis"], declared["basis"]) == ("inferred", "declared")
    assert traced["value"] == declared["value"] == pytest.approx(model.step_bytes, rel=0.001)


@pytest.mark.long
@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize("kind", ["F16", "Q8_0", "Q4_K"])
@pytest.mark.parametrize(("experts", "used"), [(4, 2), (8, 1), (32, 1), (48, 5), (256, 8)])
def test_other_numbers_of_experts(build, tmp_path, env, experts, used, kind, cuda):
    shape = {"layers": 2, "ffn": 256, "types": (kind,), "experts": experts, "experts_used": used}
    model = dataclasses.replace(MODELS["moe"], **shape)
    llama.bench(model, env, 7, 4, cuda=cuda, graphs=cuda == 12, flash_attention=cuda == 13)
    assert analyzer.values(build, tmp_path)[WEIGHTS] == pytest.approx(model.step_bytes, rel=0.001)


@pytest.mark.parametrize(("name", "batch"), [("qwen2moe", 4), ("gpt-oss", 2), ("mixtral", 12)])
def test_several_tokens_give_the_range_that_routing_allows(build, tmp_path, env, name, batch):
    model = MODELS[name]
    llama.batched_bench(model, env, 7, 4, batch)
    weights = analyzer.metrics(build, tmp_path)[WEIGHTS]
    most = dataclasses.replace(model, experts_used=min(model.experts_used * batch, model.experts))
    assert weights["value"] is None
    assert weights["low"] == pytest.approx(model.step_bytes, rel=0.001)
    assert weights["high"] == pytest.approx(most.step_bytes, rel=0.001)


def test_experts_on_the_cpu_are_not_the_gpus_bytes(build, tmp_path, env):
    model = MODELS["qwen2moe"]
    llama.bench(model, env, 7, 4, "-ncmoe", 2)
    sizes = models.device_tensors(model)
    on_cpu = sum(n for name, n in sizes.items() if "_exps" in name and "blk.2." not in name)
    truth = model.step_bytes - on_cpu * model.experts_used / model.experts
    metrics = analyzer.metrics(build, "--model", model.path, tmp_path)
    assert metrics[WEIGHTS]["value"] == pytest.approx(truth, rel=0.001)
    assert "partly on the CPU" in metrics[WEIGHTS]["reason"]
    assert metrics["decode.model_weight_bytes_per_step"]["value"] == pytest.approx(model.step_bytes)


def test_layers_on_the_cpu_are_not_either(build, tmp_path, env):
    """Of the four layers that are offloaded, one is the head."""
    model = MODELS["llama-q4"]
    llama.bench(model, env, 40, 4, layers=4)
    kept = ("output", "blk.5.", "blk.6.", "blk.7.")
    truth = sum(n for name, n in models.device_tensors(model).items() if name.startswith(kept))
    assert analyzer.values(build, tmp_path)[WEIGHTS] == truth


@pytest.mark.parametrize(("option", "value", "depth"), [("-d", 1000, 1000), ("-nkvo", 1, 0)])
def test_a_cache_that_is_uploaded_is_no_weight(build, tmp_path, env, option, value, depth):
    llama.bench(MODELS["llama-q4"], env, 7, 4, option, value)
    metrics = analyzer.metrics(build, tmp_path)
    assert metrics[WEIGHTS]["value"] == pytest.approx(MODELS["llama-q4"].step_bytes, rel=0.002)
    context = metrics["decode.context_tokens"]
    assert context.get("low", context["value"]) <= depth + 2.5 <= context.get("high", 2.5)


def test_the_cache_is_a_term_of_its_own(build, tmp_path, env):
    model = MODELS["llama-q8"]
    llama.batched_bench(model, env, 600, 9, 3)
    metrics = analyzer.metrics(build, "--model", model.path, tmp_path)
    values = {name: metric["value"] for name, metric in metrics.items()}
    assert values["decode.context_tokens"] == 605
    assert values["decode.kv_bytes_per_step"] == cache_bytes(model, 3 * 605)
    assert values["decode.bytes_per_step"] == model.step_bytes + cache_bytes(model, 3 * 605)
    assert metrics["decode.model_bandwidth_utilization"].get("reason") is None
    assert values["decode.model_bandwidth_utilization"] == pytest.approx(
        values["decode.bandwidth_utilization"] * values["decode.bytes_per_step"] / model.step_bytes
    )
    options = ("--model", model.path, "--context", 100, "--kv-type", "q8_0")
    declared = analyzer.metrics(build, *options, tmp_path)["decode.kv_bytes_per_step"]
    assert (declared["value"], declared["basis"]) == (cache_bytes(model, 300) * 34 / 64, "declared")


@pytest.mark.parametrize("name", ["llama-tiny", pytest.param("gemma2", marks=pytest.mark.long)])
def test_the_mask_shows_where_a_repetition_starts_anew(build, tmp_path, env, name):
    """Nothing else does: llama-bench forgets the sequence on the host."""
    llama.bench(MODELS[name], env, 600, 299, repetitions=2)
    context = analyzer.metrics(build, tmp_path)["decode.context_tokens"]
    assert context["low"] < context["value"] == 150 < context["high"]


@pytest.mark.parametrize(("depth", "tokens", "times"), [(0, 63, 3), (0, 128, 5), (300, 63, 2)])
def test_repetitions_that_the_mask_hides_give_a_range(build, tmp_path, env, depth, tokens, times):
    model = MODELS["llama-tiny"]
    llama.bench(model, env, 0, tokens, "-d", depth, repetitions=times)
    metrics = analyzer.metrics(build, "--model", model.path, tmp_path)
    length = depth + (tokens + 1) / 2
    for name, truth in (
        ("context_tokens", length),
        ("kv_bytes_per_step", cache_bytes(model, length)),
    ):
        figure = metrics[f"decode.{name}"]
        assert figure["value"] is None and "--context" in figure["reason"]
        assert figure["low"] <= truth <= figure["high"]


def test_each_request_has_a_context_of_its_own(build, tmp_path, env):
    with llama.server(MODELS["llama-tiny"], env, slots=1) as server:
        server.sequential([(700, 6), (20, 6)])
    assert analyzer.values(build, tmp_path)["decode.context_tokens"] == (703 + 23) / 2
