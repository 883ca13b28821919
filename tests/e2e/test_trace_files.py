"""Traces as people really have them, and what is said when one cannot be read."""

import gzip
import os
import resource
import signal
import subprocess

import pytest
from support import analyzer, tracers
from support.importing import every_format, records, refusal, work, work_of
from support.tracers import run_of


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
