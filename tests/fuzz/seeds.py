"""seeds.py TARGET FOLDER: writes small, valid inputs for a fuzzer to start from."""

import ctypes
import json
import math
import struct
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from support import analyzer, host, models, tracers, truth

DIVIDER = b"\f--\f"
BUILD = host.build_dir()
SMALL_ENGINE = "--layers 2 --hidden 512 --ffn 1024 --vocab 4000 --prompt 16 --generate 8"
ENGINES = [
    ("", {"GPUTAP_SITES": "paths"}),
    ("--graphs --requests 2 --recapture-every 3 --eager-every 5", {}),
    ("--graphs", {"GPUTAP_DETAIL": "all"}),
    ("--logits --batch 4 --chunk 8 --time-kernels", {}),
    ("--run-ahead --growing-grid --scramble --arena", {}),
    ("--offload 1 --dequantize --pageable --scratch-kib 64 --sync-every 1", {"api": "hip"}),
    ("--threads 2 --ranks", {"GPUTAP_SIM_DEVICES": 2}),
    ("--step-delay-us 90000 --requests 2 --pause-ms 900", {"GPUTAP_SENSORS": "all"}),
    ("--solver", {}),
]


def record(folder, arguments="", **variables):
    """The folder of logs."""
    words = f"{SMALL_ENGINE} {arguments}".split()
    variables = {"GPUTAP_SITES": "names"} | variables  # Reading debug files is slow.
    truth.run_engine(BUILD, folder, *words, logs=folder / "logs", skip_waits=True, **variables)
    return folder / "logs"


def contents(folder, pattern):
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def traces(scratch, *forms):
    for form in forms:
        (scratch / form).mkdir()
        path = tracers.WRITERS[form](scratch / form / "trace", tracers.run_of(steps=5))
        others = sorted(set(path.parent.glob("*.csv")) - {path})
        yield [file.read_bytes() for file in (path, *others)]


def ring_patches(ring):
    lines = enumerate(ring[at : at + 64] for at in range(0, len(ring), 64))
    return b"".join(struct.pack("<Q", number) + line for number, line in lines if any(line))


def chunk_contents(log):
    """Each with its record count in front."""
    zstd, at = ctypes.CDLL("libzstd.so.1"), 12
    content = ctypes.create_string_buffer(1 << 20)
    while at < len(log):
        size, count = struct.unpack_from("<II", log, at + 8)
        length = zstd.ZSTD_decompress(content, len(content), log[at + 28 : at + 28 + size], size)
        yield struct.pack("<H", count) + content[:length]
        at += 28 + size


def log_seeds(scratch):
    killed = record(scratch / "killed", "--layers 1 --kill-after 1")
    yield [*contents(killed, "*.gputap"), *map(ring_patches, contents(killed, "*.ring"))]
    first, second = contents(host.ROOT / "tests/fixtures/version-1.1", "*")
    yield [first, b"", second]
    (whole,) = contents(record(scratch / "whole", "--layers 1 --generate 2"), "*.gputap")
    yield [whole, b""]
    yield from ([content] for content in chunk_contents(whole))


def analysis_seeds(scratch):
    logs = [
        contents(record(scratch / str(number), arguments, **variables), "*.gputap")
        for number, (arguments, variables) in enumerate(ENGINES)
    ]
    yield from logs
    pair = [record(scratch / name, GPUTAP_RUN="pair") for name in ("left", "right")]
    yield [log for folder in pair for log in contents(folder, "*.gputap")]
    trace = tracers.write_kineto(scratch / "trace", tracers.run_of(steps=8))
    analyzer.gputap(BUILD, "export", "-f", "gputap", "-o", scratch / "a.gputap", trace, check=True)
    yield contents(scratch, "a.gputap")


def tiny_gguf(model, path):
    writer = gguf.GGUFWriter(path, model.arch)
    writer.add_block_count(2)
    writer.add_embedding_length(model.hidden)
    models.add_attention(writer, model)
    if model.experts:
        models.add_experts(writer, model)
    writer.add_token_list(["a", "b"])
    for name in ("token_embd", "blk.0.attn_k", "blk.1.ffn_up_exps", "blk.1.ssm_a", "output"):
        writer.add_tensor(f"{name}.weight", np.zeros((2, 2, 2), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path.read_bytes()


def model_seeds(scratch):
    for name in ("gemma2", "gpt-oss", "deepseek2", "qwen2moe"):
        yield [tiny_gguf(models.MODELS[name], scratch / name)]
    names = ["embed_tokens", "layers.0.self_attn.k_proj", "layers.1.mlp.experts.0.up_proj"]
    tensors = {
        f"model.{name}.weight": {"dtype": "F16", "shape": [2], "data_offsets": [4 * i, 4 * i + 4]}
        for i, name in enumerate([*names, "layers.1.linear_attn.A_log"])
    }
    header = json.dumps(tensors).encode()
    weights = struct.pack("<Q", len(header)) + header + bytes(4 * len(tensors))
    common = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
    common |= {"num_local_experts": 8, "num_experts_per_tok": 2, "sliding_window": 128}
    for more in (
        {"model_type": "gemma2", "tie_word_embeddings": True, "limit": math.inf},
        {"layer_types": ["sliding_attention", "full_attention"], "num_key_value_heads": 2},
        {"text_config": {"kv_lora_rank": 40, "qk_rope_head_dim": 8} | common},
        {f"linear_{key}": 4 for key in ("num_value_heads", "value_head_dim", "key_head_dim")},
    ):
        yield [weights, json.dumps(common | more).encode()]
    yield [json.dumps({"weight_map": dict.fromkeys(tensors, "a.safetensors")}).encode()]


def saved_report(logs):
    """No more than diff reads, and few metrics, so that most changes count."""
    report = analyzer.report(BUILD, logs)
    kept = {key: report[key] for key in ("schema", "run", "processes", "baseline")}
    metrics = {name: m for name, m in report["metrics"].items() if ".ledger." not in name}
    return json.dumps(kept | {"metrics": metrics}).encode()


def settings_seeds(scratch):
    runs = enumerate(["", "--step-delay-us 300 --storm 3"])
    reports = [saved_report(record(scratch / str(n), arguments)) for n, arguments in runs]
    budget = b"# limits\nttft.p50 > 200ms\ndecode.tokens_per_s < -5%\ndecode.bandwidth<=1GiB/s\n"
    yield [*reports, budget, b"2%", b"gpu,loss", b"prefill.*"]
    yield [b"[experts]\na = *moe*; 'x?'\n[range decode]\nb = run(?<generating>\\d+) # why\n"]
    yield from ([value] for value in b"3.35TB/s 16GiB q8_0 10-20 1.5s-2s 250ms 200M power".split())


TARGETS = {
    "log": log_seeds,
    "analysis": analysis_seeds,
    "json": lambda scratch: traces(scratch, "kineto", "rocprof_json"),
    "csv": lambda scratch: traces(scratch, "nsys_csv", "rocprof_csv"),
    "sqlite": lambda scratch: traces(scratch, "nsys_sqlite", "rpd"),
    "model": model_seeds,
    "settings": settings_seeds,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for number, files in enumerate(TARGETS[sys.argv[1]](Path(scratch))):
            Path(sys.argv[2], f"seed-{number}").write_bytes(DIVIDER.join(files))
