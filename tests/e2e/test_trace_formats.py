"""What is read from every profiler's format, whole, packed or cut off."""

import gzip
import json
import random
import resource

import pytest
from support import analyzer, host, tracers
from support.importing import convert, events_file, every_format, records, work, work_of
from support.tracers import real, run_of, span


@every_format
def test_every_operation_call_and_range_is_read(build, tmp_path, form):
    run = run_of()
    path = tracers.WRITERS[form](tmp_path / "trace", run)
    assert work(build, path) == work_of(run)

    found = records(build, path)
    upload, embed = [r for r in found if r["type"] in ("copy", "launch")][:2]
    assert embed["grid_x"] == 4
    sizeless = form == "rocprof_csv"
    assert (upload["bytes"], "inexact" in upload["flags"]) == (
        (0, True) if sizeless else (32, False)
    )
    assert [r.get("text", "") for r in found if r["type"] == "device"] == ["Card" * (form != "rpd")]
    assert sum(r["type"] == "graph_launch" for r in found) == 3
    if form != "nsys_csv":
        calls = [r for r in found if "flags" in r and "part" not in r["flags"]]
        assert [
            (r["call"].removeprefix("cuda").removeprefix("hip"), r["begin_ns"], r["end_ns"])
            for r in calls
        ] == [(call.name, call.begin, call.end) for call in run.calls]
        edges = [r["begin_ns"] for r in found if r["type"] in ("range_begin", "range_end")]
        assert edges == [time for _, *times in run.ranges for time in times]


@every_format
def test_gzipped_and_converted_it_reads_the_same(build, tmp_path, form):
    path = tracers.WRITERS[form](tmp_path / "trace", run_of())
    expected = records(build, path)
    assert records(build, convert(build, tmp_path / "log", path)) == expected
    for file in list(path.parent.glob("*.csv")) or [path]:
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert records(build, f"{path}.gz") == expected


@every_format
@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
def test_a_cut_off_end_is_told(build, tmp_path, form, packed):
    path = tracers.WRITERS[form](tmp_path / "trace", run_of(steps=40))
    whole = gzip.compress(path.read_bytes()) if packed else path.read_bytes()
    path.write_bytes(whole[: len(whole) * 9 // 10 - 3])
    done = analyzer.gputap(build, "report", path)
    assert "truncated" in done.stdout + done.stderr
    assert done.returncode == (2 if form in ("nsys_sqlite", "rpd") else 0)


@pytest.mark.parametrize("form", ["kineto", "nsys_csv", "rocprof_csv"])
def test_cut_anywhere_it_gives_the_work_before_the_cut(build, tmp_path, form):
    path = tracers.WRITERS[form](tmp_path / "trace", run_of())
    text, whole, counts = path.read_bytes(), work(build, path), []
    for size in sorted(random.Random(1).sample(range(len(text) * 2 // 3, len(text)), 12)):
        path.write_bytes(text[:size])
        found = work(build, path)
        assert {op[1:] for op in found} <= {op[1:] for op in whole}, size
        counts.append(len(found))
    assert counts == sorted(counts) and counts[0] < counts[-1]


@pytest.mark.parametrize(
    ("name", "kernels", "span_ms", "busy_ms"),
    [
        ("vllm_amd_1decode_fullgraph", 425, 10.7432, 10.7177),
        ("vllm_amd_1mixed_piecewise", 413, 156.4664, 156.0858),
        ("sglang_mi300x_qwen3-8b_1decode", 555, 473.7499, 9.7729),
        ("sglang_mi300x_qwen3-8b_1prefill", 527, 987.2889, 492.8069),
        ("neg_h100_bert", 60, 3.9078, 0.3094),
        ("hf_h100_qwen15-05b_1forward", 1465, 49.6528, 45.6473),
        ("vllm_amd_fp8_22steps", 8948, 452.968, None),
        ("vllm_l20_qwen3-06b_startup", 14961, None, None),
        ("llamacpp_gfx1151_prefill_kernel", 1128, None, None),
        ("neg_nsys_h100_2gpu_1s", 3442, None, None),
        ("neg_rocprofv3_mi350x_train", 43915, None, None),
        ("neg_kineto2021_resnet50_train", 8772, None, None),
    ],
)
def test_real_traces_give_their_peers_figures(build, name, kernels, span_ms, busy_ms):
    values = analyzer.values(build, real(name))
    assert values["gpu.kernels"] == kernels
    for metric, ms in (("gpu.span", span_ms), ("gpu.busy_time", busy_ms)):
        assert ms is None or values[metric] * 1e3 == pytest.approx(ms, abs=1e-4)


def test_kinetos_own_sums(build):
    found = records(build, real("neg_kineto2021"), types={"launch", "copy"})
    sums = [sum(r["value"] for r in found if r["type"] == kind) for kind in ("launch", "copy")]
    assert sums == [591_532_000, 11_492_000]


@pytest.mark.once
def test_real_gpu_operations_convert_to_two_bytes_each(build, tmp_path):
    with gzip.open(real("vllm_gb10"), "rt") as file:
        events = json.load(file, parse_float=str)["traceEvents"]
    ops = [e for e in events if e.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
    log = convert(build, tmp_path / "log", events_file(tmp_path, *ops))
    assert log.stat().st_size <= 2.1 * len(ops)

    def ns(text):
        whole, _, fraction = str(text).partition(".")
        return int(whole + fraction.ljust(3, "0"))

    found = records(build, log, types={"launch", "copy", "memset"})
    assert sorted((r["serial"], r["value"]) for r in found) == sorted(
        (ns(e["ts"]), ns(e["dur"])) for e in ops
    )


@pytest.mark.parametrize(
    "name", ["vllm_rtx3090", "vllm_amd_fp8", "vllm_l20", "neg_nsys", "hf_h100"]
)
def test_real_traces_convert_without_a_change(build, tmp_path, name):
    log = convert(build, tmp_path / "log", real(name))
    assert analyzer.values(build, log) == analyzer.values(build, real(name))
    if log.is_file():
        assert records(build, log) == records(build, real(name))


def test_a_capture_into_a_graph_begins_a_capture(build, tmp_path):
    call = span("cuda_runtime", "cudaStreamBeginCaptureToGraph", 1000, 2000, correlation=1)
    path = events_file(tmp_path, call, span("kernel", "k", 3000, 4000))
    assert "capture_begin" in [r.get("purpose") for r in records(build, path)]


def test_no_place_to_unpack_is_told(build, tmp_path):
    plain = tracers.write_nsys_sqlite(tmp_path / "plain", run_of())
    (tmp_path / "packed").write_bytes(gzip.compress(plain.read_bytes()))
    env = {"TMPDIR": str(tmp_path / "none")}
    done = analyzer.gputap(build, "report", tmp_path / "packed", env=env)
    assert done.returncode == 2
    assert "packed: cannot unpack it" in done.stderr and "set TMPDIR" in done.stderr


def test_dump_heeds_no_variable_of_the_analysis(build, tmp_path):
    path = tracers.write_kineto(tmp_path / "trace", run_of())
    assert analyzer.gputap(build, "dump", path, env={"GPUTAP_SKIP": "x"}).returncode == 0
    assert analyzer.gputap(build, "report", path, env={"GPUTAP_SKIP": "x"}).returncode == 2


def test_memory_is_for_operations_not_text(build, tmp_path):
    if host.sanitizer_runtimes(build):
        pytest.skip("the sanitizers need more memory than the limit")
    filler = span("python_function", "f" * 900, 1, 2)
    with gzip.open(tmp_path / "trace", "wt", compresslevel=1) as file:
        file.write("[")
        for _ in range(128):
            file.write(f"{json.dumps(filler)}," * 1024)
        file.write(json.dumps(span("kernel", "k", 1, 2)) + "]")

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (48 << 20, 48 << 20))

    done = analyzer.gputap(build, "report", tmp_path / "trace", preexec_fn=limit)
    assert done.returncode == 0, done.stderr
