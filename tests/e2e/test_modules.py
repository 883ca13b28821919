"""Times by kernel, module, layer and conversion."""

import gzip
import json

import pytest
from support import analyzer, serving, truth
from test_traces import real

MODULES = ("attention", "mlp", "norm", "head", "sampling")


def table(build, by, *arguments):
    return analyzer.document(build, "kernels", "--by", by, *arguments)[by + "s"]


def module_times(rows, phase):
    return {row["module"]: row["time"] for row in rows if row["phase"] == phase}


def true_times(server, phase, modules=MODULES):
    return {module: pytest.approx(server.time[phase, module] / 1e6) for module in modules}


@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_kernel_names_show_the_modules(build, tmp_path, phase):
    server = serving.Server().request(40, 6)
    rows = table(build, "module", server.save(tmp_path / "trace"))
    assert module_times(rows, phase) == true_times(server, phase)
    assert [row["module"] for row in rows[:2]] == ["mlp", "attention"]
    metric = analyzer.metrics(build, tmp_path / "trace")[f"{phase}.module.mlp"]
    assert (metric["value"], metric["basis"]) == (true_times(server, phase)["mlp"], "inferred")


LAYERS = {
    "gate fused into its product": (
        ("rms_norm_kernel", "norm", 3),
        ("mul_mat_vec_q", "attention", 11),
        ("rms_norm_kernel_per_head", "attention", 2),
        ("rope_neox", "attention", 4),
        ("mul_mat_vec_q", "attention", 13),
        ("rms_norm_kernel_per_head", "attention", 2),
        ("flash_attn_ext_vec", "attention", 25),
        ("mul_mat_vec_q", "attention", 17),
        ("rms_norm_kernel", "norm", 3),
        ("mul_mat_vec_q", "mlp", 90),
        ("mul_mat_vec_q", "mlp", 45),
    ),
    "norms on both sides": (
        *serving.DENSE[:6],
        ("rms_norm_kernel", "norm", 3),
        *serving.DENSE[6:],
        ("rms_norm_kernel", "norm", 3),
    ),
    "attention beside the MLP": serving.DENSE[:6] + serving.DENSE[7:],
    "a gated norm before the projection": (
        *serving.DENSE[:2],
        ("fused_recurrent_gated_delta_rule", "attention", 30),
        ("layer_norm_fwd", "attention", 2),
        *serving.DENSE[5:],
    ),
    "experts": (
        *serving.DENSE[:7],
        ("ampere_gemm_router", "moe", 4),
        ("topkGatingSoftmax", "moe", 2),
        ("fused_moe_kernel", "moe", 200),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_other_layers(build, tmp_path, name):
    server = serving.Server(LAYERS[name]).request(40, 6)
    rows = table(build, "module", server.save(tmp_path / "trace"))
    modules = {module for _, module, _ in LAYERS[name]} | {"head", "sampling"}
    assert module_times(rows, "decode") == true_times(server, "decode", modules)
    assert len(table(build, "layer", tmp_path / "trace")) == 2 * server.layers


def test_the_costliest_layer_comes_first(build, tmp_path):
    server = serving.Server().request(40, 6, extra={2: 5})
    rows = table(build, "layer", server.save(tmp_path / "trace"))
    assert (rows[0]["phase"], rows[0]["layer"]) == ("decode", 2)
    times = {row["layer"]: row["time"] for row in rows if row["phase"] == "decode"}
    assert times == true_times(server, "decode", range(server.layers))


NAMELESS = tuple(
    (name if "norm" in name else f"k{i}", module, us)
    for i, (name, module, us) in enumerate(serving.DENSE)
)


def test_unknown_names_give_no_modules(build, tmp_path):
    path = serving.Server(NAMELESS).request(40, 6).save(tmp_path / "trace")
    assert table(build, "module", path) == table(build, "layer", path) == []
    assert analyzer.values(build, path)["decode.module.mlp"] is None


def test_ranges_declare_the_modules(build, tmp_path):
    server = serving.Server(NAMELESS).request(40, 6, extra={1: 5}, ranges=True)
    metrics = analyzer.metrics(build, server.save(tmp_path / "trace"))
    for module, time in true_times(server, "decode", ("attention", "mlp")).items():
        metric = metrics[f"decode.module.{module}"]
        assert (metric["value"], metric["basis"]) == (time, "declared")
    assert table(build, "layer", tmp_path / "trace")[0]["layer"] == 1


@pytest.mark.parametrize(
    "name", ["sglang_mi300x_qwen3-8b_1prefill", "vllm_b200_tp8_1prefill_eager"]
)
def test_names_agree_with_pytorchs_own_modules(build, tmp_path, name):
    events = json.loads(gzip.decompress(real(name).read_bytes()), parse_float=str)["traceEvents"]
    bare = [event for event in events if event.get("cat") != "python_function"]
    (tmp_path / "bare").write_text(json.dumps(bare))
    declared, inferred = (
        {row["module"]: row["share"] for row in table(build, "module", path)}
        for path in (real(name), tmp_path / "bare")
    )
    assert declared != inferred
    for module in declared.keys() - {"other", "embedding"}:
        assert inferred[module] == pytest.approx(declared[module], abs=0.005), module


def test_conversions_and_the_slowest_calls(build, tmp_path):
    layer = (*serving.DENSE, ("dequantize_block", "mlp", 7), ("gemm_dequant", "mlp", 9))
    server = serving.Server(layer).request(40, 6, extra={3: 100})
    values = analyzer.values(build, server.save(tmp_path / "trace"))
    assert values["decode.conversions.count"] == 6 * 4
    assert values["decode.conversions.time"] == pytest.approx(6 * (4 * 7 + 100) / 1e6)
    assert values["decode.conversions.bytes"] is None
    rows = table(build, "kernel", tmp_path / "trace")
    (row,) = (r for r in rows if (r["name"], r["phase"]) == ("dequantize_block", "decode"))
    assert (row["mean_time"], row["p99_time"]) == pytest.approx((32e-6, 107e-6))


def test_kernels_outside_graphs_are_no_share_of_a_step(build, tmp_path):
    logs = tmp_path / "logs"
    truth.run_engine(build, tmp_path, "--graphs", logs=logs, skip_waits=True)
    rows = [row for row in table(build, "module", logs) if row["phase"] == "decode"]
    assert [row["module"] for row in rows if row["time"]] == ["sampling"]
    assert {row["share"] for row in rows} == {None}


@pytest.mark.once
def test_samples_stand_for_the_modules(build, tmp_path):
    logs = tmp_path / "logs"
    (device,) = truth.run_engine(build, tmp_path, "--generate", 1500, logs=logs, skip_waits=True)
    kernels = [o for step in device.steps[1:] for o in step.operations if o.kind == "kernel"]
    heads = [
        before
        for before, kernel in zip(kernels, kernels[1:], strict=False)
        if "argmax" in kernel.name
    ]
    head = analyzer.metrics(build, logs)["decode.module.head"]
    true_time = sum(kernel.end_ns - kernel.start_ns for kernel in heads) / 1e9
    assert head["value"] == pytest.approx(true_time, rel=0.03)
    assert head["basis"] == "inferred"


def test_graphs_hide_the_times_of_modules(build, tmp_path):
    truth.run_engine(build, tmp_path, "--graphs", logs=tmp_path / "logs", skip_waits=True)
    metric = analyzer.metrics(build, tmp_path / "logs")["decode.module.mlp"]
    assert metric["value"] is None
    assert "--detail all" in metric["reason"]


def test_a_bad_grouping_is_refused(build):
    done = analyzer.gputap(build, "kernels", "--by", "modul", "nowhere")
    assert done.returncode == 2
    assert "kernel, module, layer or conversion" in done.stderr
