"""Each profiler's format: what is read from it, and what is said when it cannot be read."""

import contextlib
import csv
import gzip
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess

import pytest
from support import analyzer, host, tracers
from support.tracers import real, run_of, span

every_format = pytest.mark.parametrize("form", tracers.WRITERS)


def records(build, *paths, types=None):
    found = analyzer.document(build, "dump", *paths)["records"]
    return [
        r for r in found if (r["type"] in types if types else r["type"] not in ("header", "end"))
    ]


def work(build, *paths):
    return [
        (r.get("kernel") or r["direction"], r["serial"], r["serial"] + r["value"])
        for r in records(build, *paths, types={"launch", "copy"})
        if "timed" in r["flags"]
    ]


def work_of(run):
    return [(op.name, op.start, op.end) for _, op in run.work]


def refusal(build, *paths):
    done = analyzer.gputap(build, "report", *paths)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def events_file(tmp_path, *events):
    (tmp_path / "trace.json").write_text(json.dumps(events))
    return tmp_path / "trace.json"


def convert(build, target, *paths):
    done = analyzer.gputap(build, "export", "--format", "gputap", "-o", target, *paths)
    assert done.returncode == 0, done.stderr
    return target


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


def rescaled(rows, old, new, scale, places):
    return [
        {new if k == old else k: f"{float(v) * scale:.{places}f}" if k == old and v else v
         for k, v in row.items()}
        for row in rows
    ]  # fmt: skip


NSYS_LINES = (
    "Generating SQLite file r.sqlite from r.nsys-rep\nExporting 9 events: [==50%==\r[====100%]\n"
    "Processing [r.sqlite] with [/opt/nsys/reports/cuda_gpu_trace.py]... \n\n"
    " ** CUDA GPU Trace (cuda_gpu_trace):\n\n"
)


@pytest.mark.parametrize(
    ("change_rows", "dialect", "change_text"),
    [
        (list, {"lineterminator": "\r\n"}, lambda text: "\ufeff" + text),
        (list, {}, lambda text: f"[1/8] [===100%] r\n{NSYS_LINES}{text}\nProcessing [r]\nA,B\n1,2"),
        (
            list,
            {},
            lambda text: (
                text.replace("(ns)", "(NS)").replace(",7,", ", 7, ").replace("norm", "norm ", 1)
            ),
        ),
        (list, {}, lambda text: text.replace("Start (ns)", "Start:ts_ns")),
        (list, {"delimiter": "\t"}, str.rstrip),
        (list, {"delimiter": ";"}, lambda text: text.replace(".", ",")),
        (lambda rows: [dict(reversed(row.items())) for row in reversed(rows)], {}, str),
        (lambda rows: rescaled(rows, "Start (ns)", "Start(sec)", 1e-9, 9), {}, str),
        (lambda rows: rescaled(rows, "Duration (ns)", "Duration (μs)", 1e-3, 3), {}, str),
        (lambda rows: rescaled(rows, "Bytes (MB)", "Bytes (GiB)", 1e6 / 2**30, 3), {}, str),
        (lambda rows: [r | {"Start (ns)": f"{r['Start (ns)']:,}"} for r in rows], {}, str),
    ],
    ids=[
        "windows",
        "stdout",
        "typed",
        "unconverted",
        "tabs",
        "semicolons",
        "order",
        "s",
        "us",
        "GiB",
        "grouped digits",
    ],
)
def test_a_csv_as_people_have_it(build, tmp_path, change_rows, dialect, change_text):
    rows = tracers.nsys_rows(run_of())
    expected = records(build, tracers.write_rows(tmp_path / "plain", rows))
    path = tracers.write_rows(tmp_path / "changed", change_rows(rows), **dialect)
    path.write_bytes(change_text(path.read_bytes().decode()).encode())
    assert records(build, path) == expected


@pytest.mark.parametrize(
    ("size", "rate", "duration", "expected"),
    [
        ("0.000", "10.417", 384, (4, False)),
        ("0.006", "7018.028", 832, (5839, False)),
        ("0.000", "", 384, (0, True)),
        ("0.012", "", 1760, (12000, True)),
        ("311.165", "8401.453", 35949363, (pytest.approx(311164928, abs=500), True)),
    ],
)
def test_a_rounded_size_never_passes_for_exact(build, tmp_path, size, rate, duration, expected):
    row = tracers.nsys_rows(run_of())[0]
    row |= {"Bytes (MB)": size, "Throughput (MB/s)": rate, "Duration (ns)": duration}
    path = tracers.write_rows(tmp_path / "trace", [row])
    (copy,) = records(build, path, types={"copy"})
    assert (copy["bytes"], "inexact" in copy["flags"]) == expected
    total = analyzer.report(build, path)["metrics"]["uploads.bytes"]
    assert total["value"] == (copy["bytes"] or None)
    assert total["value"] is None or (total["basis"] == "estimated") == expected[1]


def test_rounded_times_are_told(build, tmp_path):
    rows = rescaled(tracers.nsys_rows(run_of()), "Start (ns)", "Start (ms)", 1e-6, 3)
    notes = analyzer.report(build, tracers.write_rows(tmp_path / "trace", rows))["notes"]
    assert "rounded to 1000 ns" in notes[0]


HEADER = b"Start (ns),Duration (ns),Strm,Name\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"NVIDIA Tegra Profiler Report 2025.1\n\0", "nsys export --type sqlite '"),
        (HEADER.decode().encode("utf-16"), "iconv -f UTF-16"),
        (b"PK\3\4", "unzip"),
        (b"\x28\xb5\x2f\xfd", "zstd -d"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"Time (%),Total Time (ns),Instances,Avg (ns),Name\n", "a summary"),
        (b" Start (ns)  Duration (ns)  Strm  Name\n ----------  ---\n", "--format csv"),
        (HEADER + b"1,2,7,k\n1,2,k\n1,2,7,k\n", "line 3: 3 fields, where the header has 4"),
        (HEADER + b"1.8E+10,2,7,k\n", 'line 2: Start "1.8E+10" has lost digits'),
        (HEADER + b"soon,2,7,k\n", "is no time"),
        (HEADER + b"1" + b"0" * 30 + b",2,7,k\n", "is no time"),
        (HEADER.replace(b"ns", b"days"), 'times in "days"'),
        (HEADER.replace(b"\n", b"\r") + b"1,2,7,k", "carriage returns alone"),
        (HEADER + b"-2000000000000000000,2,7,k\n", "is no time"),
        (b'Saved.\n{"traceEvents": []}', "other text before its JSON"),
        (HEADER, "no GPU work"),
        (b'{"traceEvents": [{"cat" "kernel"}]}', "not valid JSON at byte"),
        (b'{"model": "llama"}', "neither a gputap log nor"),
        (gzip.compress(b"[{}]")[:-8] + b"\0" * 8, "gzip stream is damaged"),
        (b"SQLite format 3\0" + b"\xff" * 1024, "truncated or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_its_cause(build, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert cause in refusal(build, tmp_path / "file")


def test_json_that_the_profiler_wrote_badly(build, tmp_path):
    (tmp_path / "trace").write_text(
        '{"traceEvents": [{"cat": "kernel", "name": "C:\\Users\tk\\"", "ts": 1e1, "dur": 2,\n'
        '"args": {"blocks per SM": -inf, "rate": N/A, "stream": -1, "on": true, }},\n]}'
    )
    assert work(build, tmp_path / "trace") == [('C:\\Users\tk"', 10_000, 12_000)]
    assert "read all the same" in analyzer.report(build, tmp_path / "trace")["notes"][0]


def test_ranges_nest_or_get_ids(build, tmp_path):
    path = events_file(
        tmp_path,
        span("python_function", "nn.Module: LlamaMLP_3", 2000, 3000),
        span("python_function", "model.py(12): forward", 2000, 3000),
        span("user_annotation", "outer", 1000, 3000),
        span("user_annotation", "astride, op_id = 9", 2500, 5000),
        span("user_annotation", "elsewhere", 2600, 6000, tid=8),
        span("gpu_user_annotation", "outer", 1000, 3000),
        span("kernel", "k", 9000, 9001),
    )
    edges = records(build, path, types={"range_begin", "range_end"})
    assert [(r["begin_ns"], r.get("name"), r.get("kind"), bool(r["serial"])) for r in edges] == [
        (1000, "outer", "annotation", False),
        (2000, "LlamaMLP_3", "module", False),
        (2500, "astride", "annotation", True),
        (2600, "elsewhere", "annotation", False),
        (3000, None, None, False),
        (3000, None, None, False),
        (5000, None, None, True),
        (6000, None, None, False),
    ]


def test_a_wait_keeps_its_event_and_stream(build, tmp_path):
    event = {
        "wait_on_stream": 7,
        "wait_on_cuda_event_record_corr_id": 2,
        "wait_on_cuda_event_id": 5,
    }
    path = events_file(
        tmp_path,
        span("cuda_runtime", "cudaMemcpyAsync", 1000, 9000, correlation=1),
        span("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 2000, 8000, correlation=1, stream=7),
        span("cuda_runtime", "cudaEventRecord", 10_000, 11_000, correlation=2),
        span("cuda_runtime", "cudaStreamWaitEvent", 12_000, 13_000, correlation=3),
        span("cuda_sync", "Stream Wait Event", 12_000, 13_000, correlation=3, stream=20, **event),
        span("cuda_runtime", "cudaEventSynchronize", 14_000, 15_000, correlation=4),
        span("cuda_sync", "Event Sync", 14_000, 15_000, correlation=4, stream=-1, **event),
        span("cuda_runtime", "cudaStreamSynchronize", 16_000, 17_000, correlation=5),
        span("cuda_sync", "Stream Sync", 16_000, 17_000, correlation=5, stream=20),
    )
    copy, record, wait, event_sync, stream_sync = [r for r in records(build, path) if "flags" in r]
    assert {"pageable", "blocking", "inexact"} <= set(copy["flags"])
    assert (record["type"], record["stream"]) == ("event_record", copy["stream"])
    assert (wait["type"], wait["event"]) == ("event_wait", record["event"])
    assert (event_sync["scope"], event_sync["target"]) == ("event", record["event"])
    assert stream_sync["stream"] == wait["stream"] != copy["stream"]


def test_on_rocm_the_call_has_the_size_direction_and_grid(build, tmp_path):
    grid = {"grid": [1024, 1, 1], "block": [256, 1, 1]}
    path = events_file(
        tmp_path,
        span("cuda_runtime", "hipMemcpyAsync", 1000, 2000, correlation=1, bytes="64", kind="1"),
        span("gpu_memcpy", "Memcpy DtoD (Device -> Device)", 3000, 4000, correlation=1),
        span("cuda_runtime", "hipExtModuleLaunchKernel", 5000, 6000, correlation=2, **grid),
        span("kernel", "gemm", 7000, 8000, correlation=2),
    )
    copy, launch = records(build, path, types={"copy", "launch"})
    assert (copy["direction"], copy["bytes"], launch["grid_x"]) == ("upload", 64, 4)


@pytest.mark.parametrize(
    ("name", "peak"),
    [("sglang_mi300x_qwen3-8b_1decode", 5300), ("vllm_amd_1dec", 5300), ("neg_hta_mi250", 1638)],
)
def test_a_rocm_card_with_another_number_or_no_name_has_its_peak(build, name, peak):
    assert analyzer.values(build, real(name))["gpu.peak_bandwidth"] == peak * 1e9


def test_early_rocm_lists_copies_as_kernels(build, tmp_path):
    names = ["CopyHostToDevice", "FillBuffer", "k", "CopyDeviceToHost"]
    path = events_file(
        tmp_path, *(span("Kernel", n, 9 * i + 1, 9 * i + 5) for i, n in enumerate(names))
    )
    found = records(build, path, types={"copy", "memset", "launch"})
    assert [r.get("direction", r["type"]) for r in found] == [
        "upload",
        "memset",
        "launch",
        "read_back",
    ]


def test_a_kernel_that_hip_copies_with_is_the_copy_that_its_call_asked_for(build, tmp_path):
    run = run_of()
    blits = run_of()
    for _, op in blits.work:
        op.name = "__amd_rocclr_copyBuffer" if op.is_copy else op.name
    path = tracers.write_rocprof_json(tmp_path / "trace", blits)
    document = json.loads(path.read_text())
    calls = document["rocprofiler-sdk-tool"][0]["buffer_records"]["hip_api"]
    for call, op in run.work:
        if op.is_copy:
            kind = "{1}To{2}".format(*tracers.DIRECTIONS[op.name])
            calls[call.correlation - 1]["args"] = [
                {"type": "size_t", "name": "sizeBytes", "value": str(op.size)},
                {"type": "hipMemcpyKind", "name": "kind", "value": kind},
            ]
    path.write_text(json.dumps(document))
    assert work(build, path) == work_of(run)
    assert [r["bytes"] for r in records(build, path, types={"copy"})] == [32, 16] * 3


def test_rpd_schema_3_from_a_tracer_on_rocprofiler_sdk(build, tmp_path):
    run = run_of(steps=8, device=3)
    expected = records(build, tracers.write_rpd(tmp_path / "old", run))
    path = tracers.write_rpd(tmp_path / "new", run)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript("""
            CREATE TABLE rocpd_ustring AS SELECT id + 1 AS id, string FROM rocpd_string;
            UPDATE rocpd_api SET args_id = args_id + 1;
            UPDATE rocpd_kernelapi SET gridX = gridX * workgroupX;
            UPDATE rocpd_copyapi SET kind = 3;
            UPDATE rocpd_op SET gpuId = 0 WHERE opType_id IN
                (SELECT id FROM rocpd_string WHERE string LIKE 'Copy%');
        """)
    assert records(build, path) == expected


def without_graphs(run, graph_ns=900_000):
    """Its graphs last so long, their work is in no file."""
    shift = 0
    for call in run.calls:
        call.begin, call.end, call.correlation = (
            call.begin + shift,
            call.end + shift,
            9 * call.correlation,
        )
        for op in call.ops:
            op.start, op.end = op.start + shift, op.end + shift
        if call.name == "GraphLaunch":
            call.ops, shift = [], shift + graph_ns
    return tracers.Run(run.calls, run.ranges[:1])


@every_format
def test_a_graph_that_has_no_times_is_no_host_time(build, tmp_path, form):
    path = tracers.WRITERS[form](tmp_path / "trace", without_graphs(run_of(steps=8)))
    for source in (path, convert(build, tmp_path / "log", path)):
        report = analyzer.report(build, source)
        metrics = report["metrics"]
        busy, host = metrics["gpu.busy_time"], metrics["gpu.ledger.host"]
        assert busy["value"] is None and "graphs" in busy["reason"]
        assert busy["low"] < 1e-4 and busy["high"] > 8 * 900e-6
        assert host["value"] < 3e-4 and host["high"] > 8 * 900e-6
        assert "lower bound" in metrics["gpu.kernels"]["reason"]
        assert any("8 pauses may hold graphs" in note for note in report["notes"])


def test_a_csv_of_a_slow_host_keeps_its_host_time(build, tmp_path):
    rows = tracers.nsys_rows(run_of(steps=8))
    assert not analyzer.report(build, tracers.write_rows(tmp_path / "nodes", rows))["notes"]
    rows = [row | {"Start (ns)": 50_000 * n, "CorrId": 9 * n} for n, row in enumerate(rows, 1)]
    report = analyzer.report(build, tracers.write_rows(tmp_path / "eager", rows))
    assert report["metrics"]["gpu.ledger.residual"]["value"] == 0
    assert ["shows no graph" in note for note in report["notes"]] == [True]


@pytest.mark.parametrize("name", ["vllm_l20", "llamacpp_gfx1151_prefill_kernel"])
def test_real_traces_that_lack_no_graph(build, name):
    assert analyzer.values(build, real(name))["gpu.ledger.residual"] == 0


def test_work_from_before_the_trace_comes_before_its_calls(build, tmp_path):
    path = events_file(
        tmp_path,
        span("cuda_runtime", "cudaLaunchKernel", 1000, 2000, correlation=9),
        span("kernel", "earlier", 3000, 4000, correlation=8),
        span("kernel", "later", 5000, 6000, correlation=9),
        span("kernel", "untimed", 0, 0, correlation=7),
    )
    assert [name for name, *_ in work(build, path)] == ["earlier", "later"]
    assert "1 GPU operations have no valid time" in analyzer.report(build, path)["notes"][0]


@pytest.mark.parametrize("calls", [True, False])
def test_joined_traces_use_their_ids_again(build, tmp_path, calls):
    runs = [run_of(), run_of(start=86_500_000_000_000)]
    events = [e for run in runs for e in tracers.kineto_events(run)]
    path = events_file(tmp_path, *(e for e in events if calls or e["cat"] != "cuda_runtime"))
    assert work(build, path) == work_of(runs[0]) + work_of(runs[1])


@pytest.mark.parametrize("form", ["nsys_sqlite", "nsys_csv", "rpd"])
def test_several_processes_in_one_file(build, tmp_path, form):
    runs = [run_of(pid=11), run_of(pid=12, device=1, names=("other",))]
    path = tracers.WRITERS[form](tmp_path / "trace", *runs)
    logs = convert(build, tmp_path / "logs", path)
    for source in (path, logs):
        assert len(records(build, source, types={"header"})) == 2
        assert work(build, source) == work_of(runs[0]) + work_of(runs[1])


def test_a_csvs_devices_are_one_process_if_their_ids_differ(build, tmp_path):
    rows = tracers.nsys_rows(run_of())
    rows[1]["Device"] = "Other (1)"
    found = records(build, tracers.write_rows(tmp_path / "t", rows), types={"header", "device"})
    assert [r.get("text") for r in found] == [None, "Card", "Other"]


def test_nsys_graph_level_trace(build, tmp_path):
    run = run_of()
    tables = tracers.nsys_tables(run)
    graphs = {call.correlation: call.ops for call in run.calls if len(call.ops) > 1}
    kernels = tables["CUPTI_ACTIVITY_KIND_KERNEL"]
    tables["CUPTI_ACTIVITY_KIND_KERNEL"] = [k for k in kernels if k["correlationId"] not in graphs]
    where = {key: kernels[0][key] for key in ("deviceId", "streamId", "globalPid")}
    tables["CUPTI_ACTIVITY_KIND_GRAPH_TRACE"] = [
        {"start": ops[0].start, "end": ops[-1].end, "correlationId": n, "graphId": 2, **where}
        for n, ops in graphs.items()
    ]
    report = analyzer.report(build, tracers.write_tables(tmp_path / "trace", tables))
    busy_ns = sum(call.ops[-1].end - call.ops[0].start for call in run.calls if call.ops)
    assert report["metrics"]["gpu.busy_time"]["value"] == pytest.approx(busy_ns / 1e9, rel=1e-9)
    assert any("--cuda-graph-trace=node" in note for note in report["notes"])


def test_nsys_devices_polls_and_inner_calls(build, tmp_path):
    tables = tracers.nsys_tables(run_of(start=-500))
    tables["TARGET_INFO_GPU"] = [
        {"id": n, "name": f"Card {n}", "memoryBandwidth": n, "busLocation": f"0000:3{n}:00.0"}
        for n in range(3)
    ]
    tables["TARGET_INFO_CUDA_DEVICE"] = [{"gpuId": 2, "cudaId": 0, "pid": 4242}]
    tables["StringIds"] += [
        {"id": 90, "value": "cuLaunchKernel"},
        {"id": 91, "value": "cuEventQuery"},
    ]
    calls = tables["CUPTI_ACTIVITY_KIND_RUNTIME"]
    calls.append(calls[1] | {"nameId": 90, "start": calls[1]["start"] + 1})
    calls.append(calls[1] | {"nameId": 91, "correlationId": 99, "returnValue": 600})
    path = tracers.write_tables(tmp_path / "trace", tables)
    found = records(build, path)
    (device,) = [r for r in found if r["type"] == "device"]
    assert (device["text"], device["memory_bytes_per_s"]) == ("Card 2", 2)
    assert device["pci_address"] == "0x3200"
    assert [r["flags"] for r in found if r.get("call") == "cuEventQuery"] == [
        ["query", "not_ready"]
    ]
    assert analyzer.values(build, path)["calls.launches"] == 3
    assert work(build, path) == work_of(run_of(start=0))


def test_nsys_of_early_2021_has_another_table_of_gpus(build, tmp_path):
    tables = tracers.nsys_tables(run_of(device=1))
    del tables["TARGET_INFO_GPU"]
    tables["TARGET_INFO_CUDA_GPU"] = [
        {"deviceId": n, "name": f"Card {n}", "numMultiprocessors": 80 + n} for n in range(2)
    ]
    (device,) = records(build, tracers.write_tables(tmp_path / "trace", tables), types={"device"})
    assert (device["text"], device["processors"]) == ("Card 1", 81)


def test_the_files_that_rocpd_converts_a_database_of_two_processes_to(build, tmp_path):
    runs, files, expected = [run_of(pid=11), run_of(pid=12, names=("other",))], {}, []
    for run in runs:
        folder = tracers.write_rocprof_csv(tmp_path / str(run.pid), run).parent
        expected += records(build, folder)
        for path in sorted(folder.iterdir()):
            kind = path.stem.partition("_")[2]
            domain = {"hip_api_trace": "HIP_RUNTIME_API_EXT", "marker_api_trace": "MARKER_CORE_API"}
            more = {"Guid": f"guid-{run.pid}", "Domain": domain.get(kind, "")}
            rows = [more | row for row in csv.DictReader(path.read_text().splitlines())]
            files.setdefault("regions_trace" if kind in domain else kind, []).extend(rows)
    for kind, rows in files.items():
        tracers.write_rows(tmp_path / f"out_{kind}.csv", rows)
    assert records(build, tmp_path / "out_kernel_trace.csv") == expected


def test_rocprofs_json_names_kernels_as_its_csv_does(build):
    rows = analyzer.document(build, "kernels", real("neg_rocprofv3"))["kernels"]
    assert rows and not [row for row in rows if ".kd" in row["signature"]]


def test_rocprofs_files_are_one_trace_however_they_are_given(build, tmp_path):
    run = run_of()
    folder = tracers.write_rocprof_csv(tmp_path / "out/host", run).parent
    (folder / "4242_kernel_stats.csv").write_text('"Name","Calls","TotalDurationNs"\n')
    files = sorted(folder.iterdir())
    for given in ([folder], [folder.parent], files, [folder / "4242_hip_api_trace.csv"]):
        assert work(build, *given) == work_of(run)
    tracers.write_rocprof_json(folder / "4242_results.json", run)
    assert work(build, folder) == work_of(run)
    shutil.copy(folder / "4242_hip_api_trace.csv", tmp_path)
    assert "kernel_trace.csv" in refusal(build, tmp_path / "4242_hip_api_trace.csv")


def test_a_directory_of_ranks_is_one_run_and_two_captures_are_not(build, tmp_path):
    for capture, start in enumerate((10**12, 2 * 10**12)):
        for rank in range(2):
            run = run_of(steps=3 + capture, start=start + rank, pid=rank + 1, device=rank)
            info = {"rank": rank, "world_size": 2}
            tracers.write_kineto(tmp_path / f"{9 - capture}.{rank}.json", run, distributedInfo=info)
    tracers.write_kineto(tmp_path / "frontend.json", tracers.Run([], []))
    (tmp_path / "config.json").write_text("{}")
    headers = records(build, tmp_path, types={"header"})
    assert [(h["rank"], h["rank_count"]) for h in headers] == [(0, 2), (1, 2)]
    report = analyzer.report(build, tmp_path)
    assert report["metrics"]["gpu.kernels"]["value"] == 2 * 4 * 7
    assert "newest run of 2" in report["notes"][0]


def test_ranks_that_sglang_merged_are_apart_and_count_once(build, tmp_path):
    runs = [run_of(start=10**12 - rank, pid=rank + 1, device=rank) for rank in range(2)]
    events = [
        event | {"pid": f"[TP{rank:02}] {event['pid']}"}
        for rank, run in enumerate(runs)
        for event in tracers.kineto_events(run)
    ]
    assert work(build, events_file(tmp_path, *events)) == work_of(runs[0]) + work_of(runs[1])
    assert [h["pid"] for h in records(build, tmp_path, types={"header"})] == [1, 2]
    for rank, run in enumerate(runs):
        tracers.write_kineto(tmp_path / f"1-TP-{rank}.trace.json", run)
    report = analyzer.report(build, tmp_path)
    assert (report["metrics"]["gpu.kernels"]["value"], report["notes"]) == (2 * 3 * 7, [])


def test_ranks_with_no_collective_add_up_and_say_so(build, tmp_path):
    for rank in range(2):
        run = run_of(steps=6, pid=rank + 1, device=rank)
        info = {"rank": rank, "world_size": 2}
        tracers.write_kineto(tmp_path / f"{rank}.json", run, distributedInfo=info)
    (note,) = analyzer.report(build, tmp_path)["notes"]
    assert "no collective ties" in note


def test_without_ranks_processes_that_overlap_are_one_run(build, tmp_path):
    for pid, start in ((1, 10**12), (2, 2 * 10**12), (3, 2 * 10**12 + 9)):
        tracers.write_nsys_sqlite(tmp_path / f"{pid}.sqlite", run_of(start=start, pid=pid))
    assert [h["pid"] for h in records(build, tmp_path, types={"header"})] == [2, 3]


def test_a_directory_with_only_a_report_gets_the_command(build, tmp_path):
    (tmp_path / "r.nsys-rep").write_bytes(b"\1\2")
    assert "nsys export" in refusal(build, tmp_path)


def test_reading_leaves_no_file_behind(build, tmp_path):
    path = tracers.write_rpd(tmp_path / "a?b#c%.rpd", run_of())
    (tmp_path / "b.gz").write_bytes(gzip.compress(path.read_bytes()))
    before = sorted(tmp_path.iterdir())
    for file in before:
        argv = [build / "analyzer/gputap", "report", file]
        subprocess.run(argv, env=os.environ | {"TMPDIR": tmp_path}, check=True, capture_output=True)
    assert sorted(tmp_path.iterdir()) == before


def test_a_signal_leaves_no_unpacked_copy(build, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    path = tracers.write_rpd(tmp_path / "trace", run_of())
    path.write_bytes(gzip.compress(path.read_bytes()))
    env = os.environ | {"TMPDIR": tmp_path}
    done = analyzer.gputap(build, "report", path, env=env, preexec_fn=limit_files)
    assert done.returncode == -signal.SIGXFSZ
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("table", "cause"),
    [("rocpd_kernel_dispatch", "rocpd convert"), ("other", "neither from Nsight Systems nor rpd")],
)
def test_another_database(build, tmp_path, table, cause):
    assert cause in refusal(build, tracers.write_tables(tmp_path / "db", {table: [{"id": 1}]}))


@every_format
def test_work_that_lasts_for_decades_was_not_timed(build, tmp_path, form):
    run = run_of()
    for _, op in run.work[2:8]:
        op.end = 2**61 - 1
    path = tracers.WRITERS[form](tmp_path / "trace", run)
    assert work(build, path) == work_of(run)[:2] + work_of(run)[8:]
    notes = analyzer.report(build, path)["notes"]
    assert any("6 GPU operations have no valid time" in note for note in notes)
