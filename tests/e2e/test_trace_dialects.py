"""What one profiler, or one version of it, writes in a way of its own."""

import contextlib
import csv
import json
import shutil
import sqlite3

import pytest
from support import analyzer, tracers
from support.importing import convert, events_file, every_format, records, refusal, work, work_of
from support.tracers import real, run_of, span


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
