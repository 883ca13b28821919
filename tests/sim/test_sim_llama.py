"""Unmodified llama.cpp on the simulator, judged by the truth that the simulator writes."""

import csv
from collections import Counter

import pytest
from support import host, llama
from support.models import MODELS


def read_truth(directory):
    """The one process's rows. Fails if it misused the API."""
    (path,) = directory.glob("*.tsv")
    assert path.with_suffix(".misuse").read_text() == ""
    with path.open() as lines:
        return [
            {name: text if name in ("kind", "name") else int(text) for name, text in row.items()}
            for row in csv.DictReader(lines, delimiter="\t")
        ]


def count_logits(rows, model, sequences=1):
    size = 4 * model.vocab * sequences
    return sum(row["kind"] == "read_back" and row["bytes"] == size for row in rows)


@pytest.fixture
def env(build, tmp_path):
    return host.simulated(build, GPUTAP_SIM_TRUTH=tmp_path)


@pytest.mark.parametrize(
    ("name", "cuda", "graphs", "flash_attention"),
    [("llama-tiny", 13, True, True), ("llama-f16", 12, True, False), ("qwen3", 13, False, False)],
)
def test_bench(env, tmp_path, name, cuda, graphs, flash_attention):
    model = MODELS[name]
    llama.bench(model, env, 40, 6, cuda=cuda, graphs=graphs, flash_attention=flash_attention)
    rows = read_truth(tmp_path)
    assert count_logits(rows, model) == 7
    launches = Counter(row["graph"] for row in rows if row["graph"])
    assert len(launches) >= 6 if graphs else not launches
    ends = {}
    for row in rows:
        assert row["submit_ns"] <= row["ready_ns"] <= row["start_ns"] < row["end_ns"]
        assert row["ready_ns"] >= ends.get(row["stream"], 0)
        ends[row["stream"]] = row["end_ns"]


def test_batches_on_two_devices(env, tmp_path):
    model = MODELS["llama-f16"]
    llama.batched_bench(model, env | {"GPUTAP_SIM_DEVICES": "2"}, 20, 5, 3)
    rows = read_truth(tmp_path)
    assert count_logits(rows, model, sequences=3) >= 5
    assert {row["device"] for row in rows if row["kind"] == "kernel"} == {0, 1}
    assert any(row["kind"] == "peer" for row in rows)


def test_experts_on_the_cpu_are_streamed(env, tmp_path):
    model = MODELS["moe"]
    llama.bench(model, env, 64, 2, "-ncmoe", model.layers)
    rows = read_truth(tmp_path)
    first_kernel = next(i for i, row in enumerate(rows) if row["kind"] == "kernel")
    streamed = sum(row["bytes"] for row in rows[first_kernel:] if row["kind"] == "upload")
    assert streamed > model.device_bytes / 2


def test_server_with_skipped_waits(build, env, tmp_path):
    """Every kernel takes a minute, so the test ends only if the waits are skipped."""
    model = MODELS["llama-tiny"]
    env["LD_PRELOAD"] = host.preload(build, build / "tests/sim/libsimclock.so", shim=False)
    env["GPUTAP_SIM_KERNEL_NS"] = str(60 * 10**9)
    with llama.server(model, env, "--timeout", 10**6, warmup=False) as server:
        timings = server.complete(10, 4)
    assert timings["predicted_ms"] > 3 * 60_000
    assert count_logits(read_truth(tmp_path), model) == 4
