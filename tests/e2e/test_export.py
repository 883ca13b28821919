"""gputap export, for Perfetto and as SQLite."""

import bisect
import collections
import contextlib
import decimal
import gzip
import json
import random
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from support import analyzer, host, hta, serving, tracers, truth
from support.tracers import real, run_of

FORMATS = ["perfetto", "sqlite", "gputap"]
WORK = {"kernel", "gpu_memcpy", "gpu_memset", "gpu_graph"}
HOSTILE = '=cmd|"<b>x</b>"\\\n\x1b[31m\'); DROP TABLE names; --%s'


def export(build, form, target, *arguments):
    done = analyzer.gputap(build, "export", "--format", form, "-o", target, *arguments)
    assert done.returncode == 0, done.stderr
    return target


def load_events(path):
    """With `from` and `to` in nanoseconds."""
    events = json.loads(path.read_bytes(), parse_float=decimal.Decimal)["traceEvents"]
    for event in events:
        if "ts" in event:
            event["from"] = int(event["ts"] * 1000)
            event["to"] = event["from"] + int(event.get("dur", 0) * 1000)
    return events


@pytest.fixture
def perfetto(build, tmp_path):
    return lambda *arguments: load_events(
        export(build, "perfetto", tmp_path / "o.json", *arguments)
    )


@pytest.fixture
def tables(build, tmp_path):
    with contextlib.ExitStack() as stack:

        def connect(*arguments):
            db = sqlite3.connect(export(build, "sqlite", tmp_path / "o.sqlite", *arguments))
            db.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
            stack.callback(db.close)
            return lambda sql: db.execute(sql).fetchall()

        yield connect


def recorded(build, folder, *arguments, **variables):
    (device,) = truth.run_engine(
        build, folder, *arguments, logs=folder / "logs", skip_waits=True, **variables
    )
    return folder / "logs", device, truth.read_timeline(folder / "timeline")


@pytest.fixture(scope="module")
def marked(build, tmp_path_factory):
    """With the default marks, and weights that are streamed."""
    arguments = "--layers", 4, "--generate", 8, "--offload", 2
    return recorded(build, tmp_path_factory.mktemp("marked"), *arguments)


def of(events, *categories):
    return [event for event in events if event.get("cat") in categories]


def union_ns(spans):
    total = end = 0
    for first, last in sorted(spans):
        total += max(last - max(first, end), 0)
        end = max(end, last)
    return total


def check_drawable(events):
    """Perfetto drops a slice that overlaps another in part, and an arrow that starts or ends in
    none."""
    tracks = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            assert event["to"] >= event["from"]
            tracks[event["pid"], event["tid"]].append((event["from"], -event["to"]))
    outermost = collections.defaultdict(list)
    for track, slices in tracks.items():
        ends = []
        for start, end in ((start, -end) for start, end in sorted(slices)):
            while ends and ends[-1] <= start:
                ends.pop()
            assert not ends or end <= ends[-1], (track, start)
            outermost[track] += [] if ends else [(start, end)]
            ends.append(end)
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    assert named >= set(tracks)
    flows = [event for event in events if event["ph"] in "sf"]
    assert set(collections.Counter(flow["id"] for flow in flows).values()) <= {2}
    assert all(s["from"] <= f["from"] for s, f in zip(flows[::2], flows[1::2], strict=True))
    for flow in flows:
        slices = outermost[flow["pid"], flow["tid"]]
        start, end = slices[bisect.bisect(slices, (flow["from"] + 1,)) - 1]
        assert start <= flow["from"] <= end


def test_a_trace_keeps_every_time_and_each_call_points_at_its_work(perfetto, tmp_path):
    run = run_of()
    events = perfetto(tracers.write_kineto(tmp_path / "trace", run))
    check_drawable(events)
    assert [(e["from"], e["to"]) for e in of(events, *WORK)] == [
        (o.start, o.end) for _, o in run.work
    ]
    assert [(e["name"], e["from"], e["to"]) for e in of(events, "user_annotation")] == run.ranges
    assert [(e["name"], e["from"], e["to"]) for e in of(events, "cuda_runtime")] == [
        (f"cuda{call.name}", call.begin, call.end) for call in run.calls
    ]
    points = [event["from"] for event in of(events, "ac2g")]
    assert points == [time for call, op in run.work for time in (call.begin + 1, op.start)]


@pytest.mark.parametrize("name", ["vllm_rtx3090", "neg_nsys"])
def test_real_traces(build, perfetto, tmp_path, name):
    events = perfetto(real(name))
    check_drawable(events)
    values = analyzer.values(build, real(name))
    assert len(of(events, "kernel")) == values["gpu.kernels"]
    assert len(of(events, "cuda_runtime")) == values["calls.total"]
    steps = analyzer.steps(build, real(name))
    assert [e["from"] for e in of(events, "step")] == [step["start_ns"] for step in steps]
    busy_ns = union_ns((e["from"], e["to"]) for e in of(events, *WORK))
    assert busy_ns == pytest.approx(values["gpu.busy_time"] * 1e9, abs=1)
    if name == "vllm_rtx3090":
        phases = [(e["name"], e["args"]["steps"]) for e in of(events, "phase") if "args" in e]
        assert phases[-2:] == [("mixed", 1), ("decode", 15)]
        assert analyzer.outline(analyzer.steps(build, tmp_path / "o.json")) == analyzer.outline(
            steps
        )


def test_an_export_with_untimed_work_is_no_trace(build, tmp_path, marked):
    done = analyzer.gputap(
        build, "report", export(build, "perfetto", tmp_path / "o.json", marked[0])
    )
    assert done.returncode == 2 and "give the log itself" in done.stderr


def test_an_export_that_was_all_timed_stays_simulated(build, tmp_path):
    logs = tmp_path / "logs"
    truth.run_engine(
        build, tmp_path, "--layers", 2, "--generate", 4, logs=logs, GPUTAP_DETAIL="all"
    )
    report = analyzer.report(build, export(build, "perfetto", tmp_path / "o.json", logs))
    assert report["simulated"]
    assert report["metrics"]["gpu.kernels"] == analyzer.metrics(build, logs)["gpu.kernels"]


def test_what_was_not_timed_is_not_drawn_as_if_it_were(perfetto, marked):
    logs, _, operations = marked
    events = perfetto(logs)
    check_drawable(events)
    timed = of(events, *WORK)
    untimed = sum(event["args"]["operations"] for event in of(events, "gpu_bounds"))
    assert untimed == len(of(events, "submitted")) > 0
    assert len(timed) + untimed == len(operations)

    for event in timed:
        slack_ns = event["args"]["start_within_ns"] + event["args"]["end_within_ns"] + 5000
        assert any(
            abs(op.start_ns - event["from"]) < slack_ns and abs(op.end_ns - event["to"]) < slack_ns
            for op in operations
        )
    true_ns = union_ns((op.start_ns, op.end_ns) for op in operations)
    sure = [(e["from"], e["to"]) for e in timed + of(events, "gpu_busy")]
    possible = sure + [(e["from"], e["to"]) for e in of(events, "gpu_bounds")]
    assert union_ns(sure) - 2000 * len(operations) <= true_ns <= union_ns(possible)


def test_steps_counters_and_stalls(build, perfetto, marked):
    events = perfetto(marked[0])
    steps = analyzer.steps(build, marked[0])
    drawn = of(events, "step", "step_estimated")
    assert [(e["from"], e["to"], e["cat"] == "step") for e in drawn] == [
        (step["start_ns"], step["end_ns"], step["basis"] == "measured") for step in steps
    ]
    counts = collections.defaultdict(dict)
    for event in of(events, "metric"):
        counts[event["name"]][event["from"]] = float(event["args"]["value"])
    last = steps[-1]
    rate = counts["tokens/s"][max(time for time in counts["tokens/s"] if time <= last["start_ns"])]
    assert rate == pytest.approx(last["tokens"] / last["time"])
    assert counts["tokens/s"].keys() <= {step["start_ns"] for step in steps}

    waits = of(events, "copy_wait", "copy_wait_estimated")
    within = [
        e["args"]["exposed_ns"] for e in waits if last["start_ns"] < e["to"] <= last["end_ns"]
    ]
    assert sum(within) / 1e9 == pytest.approx(last["copy_wait"], rel=0.02)
    assert of(events, "held_up")


def test_a_value_that_is_not_known_is_on_no_counter(build, perfetto, tmp_path):
    trace = serving.Server().request(40, 6).request(30, 6).save(tmp_path / "trace.json")
    counts = collections.defaultdict(list)
    for event in of(perfetto(trace), "metric"):
        counts[event["name"]].append(float(event["args"]["value"]))
    assert min(counts["step time (ms)"] + counts["tokens/s"]) > 0
    assert counts["gputap (% of step)"] == [0]
    assert not [name for name in counts if "bandwidth" in name or "estimated" in name]


@pytest.mark.long
def test_ranges_keep_their_names_past_those_that_are_remembered(perfetto, tables, tmp_path):
    run = run_of()
    start = run.calls[0].begin - 10**6
    run.ranges = [(f"op {i}", start + 4 * i, start + 4 * i + 2) for i in range(70000)]
    trace, wanted = tracers.write_kineto(tmp_path / "trace", run), [r[0] for r in run.ranges]
    assert [event["name"] for event in of(perfetto(trace), "user_annotation")] == wanted
    rows = tables(trace)("SELECT name FROM ranges JOIN names ON id = name_id ORDER BY begin_ns")
    assert [row["name"] for row in rows] == wanted


def test_power(build, perfetto, tables, tmp_path):
    arguments = "--layers", 2, "--bandwidth", 10, "--generate", 60, "--graphs"
    logs, *_ = recorded(build, tmp_path / "run", *arguments)
    watts = [float(e["args"]["value"]) for e in perfetto(logs) if e["name"].startswith("power (W)")]
    assert sorted(watts)[len(watts) // 2] == pytest.approx(250, rel=0.05)
    rows = tables(logs)("SELECT watts FROM power WHERE watts NOT NULL")
    assert [row["watts"] for row in rows] == pytest.approx(watts)


def test_a_range_of_steps(build, perfetto, tables, tmp_path):
    path = export(build, "gputap", tmp_path / "log", real("vllm_gb10"))
    steps = analyzer.steps(build, path)[3:5]
    events = perfetto("--steps", "3-4", path)
    check_drawable(events)
    assert [event["args"]["index"] for event in of(events, "step")] == [3, 4]
    assert len(of(events, "kernel")) == sum(step["kernels"] for step in steps)
    # This engine makes its calls a step ahead.
    calls = {event["args"]["correlation"] for event in of(events, "cuda_runtime")}
    assert calls >= {event["args"]["correlation"] for event in of(events, *WORK)}
    assert tables("--steps", "9", path)('SELECT "index" FROM steps') == [{"index": 9}]


def test_a_window(perfetto, tmp_path):
    run = run_of()
    zero = run.work[0][1].start
    events = perfetto("--window", "20us-0.05ms", tracers.write_kineto(tmp_path / "trace", run))
    expected = [op.start for _, op in run.work if 20_000 < op.end - zero <= 50_000]
    assert [event["from"] for event in of(events, *WORK)] == expected != []


def test_ranks_are_on_one_clock(perfetto, tmp_path):
    (tmp_path / "in").mkdir()
    for rank in range(2):
        path = tracers.write_kineto(
            tmp_path / f"in/rank{rank}.json", run_of(start=10**9 * (2 - rank))
        )
        epoch = str(tracers.EPOCH_NS)
        path.write_text(path.read_text().replace(epoch, str(tracers.EPOCH_NS + rank * 10**9)))
    starts = collections.defaultdict(list)
    for event in of(perfetto(tmp_path / "in"), *WORK):
        starts[event["pid"]].append(event["from"])
    first, second = starts.values()
    assert first == second


def test_tables_agree_with_the_report(build, tables, marked):
    logs, _, operations = marked
    query = tables(logs)
    metrics = query("SELECT name, value FROM metrics")
    assert {m["name"]: m["value"] for m in metrics} == pytest.approx(analyzer.values(build, logs))
    for row, step in zip(query("SELECT * FROM steps"), analyzer.steps(build, logs), strict=True):
        assert row == pytest.approx(
            {k: int(v) if type(v) is bool else v for k, v in step.items()} | {"process_id": 1}
        )
    kernels = analyzer.document(build, "kernels", logs)["kernels"]
    assert len(query("SELECT * FROM top_kernels")) == len(kernels)

    assert len(query("SELECT 1 FROM operations JOIN calls ON calls.id = call_id")) == len(
        operations
    )
    rows = query("SELECT * FROM operations ORDER BY id")
    assert {row["start_ns"] is None for row in rows} == {True, False}
    for row, op in zip(rows, operations, strict=True):
        assert row["start_low_ns"] - 5000 <= op.start_ns
        assert op.end_ns <= row["end_high_ns"] + 5000


def test_tables_are_documented_and_strictly_typed(build, tables, marked):
    query = tables(marked[0])
    report = analyzer.report(build, marked[0])
    manual = (host.ROOT / "docs/export.md").read_text()
    for table in (row["name"] for row in query("SELECT name FROM sqlite_master")):
        lines = re.findall(rf"^\| `{table}`.*", manual, re.MULTILINE)
        assert lines or table in report
        for column in query(f"PRAGMA table_info({table})"):
            assert all("](" in line or f"`{column['name']}`" in line for line in lines)
            types = query(f'SELECT DISTINCT typeof("{column["name"]}") AS type FROM {table}')
            assert {row["type"].upper() for row in types} <= {column["type"], "NULL"}


def test_the_manuals_queries_run(tables, marked):
    query = tables(marked[0])
    examples = re.search(r"```sql\n(.*?)```", (host.ROOT / "docs/export.md").read_text(), re.DOTALL)
    assert all(query(sql) for sql in examples[1].split(";")[:-1])


def test_names_stay_text(perfetto, tables, tmp_path):
    run = run_of(names=(HOSTILE, "LATIN"))
    run.ranges[0] = (HOSTILE, *run.ranges[0][1:])
    path = tracers.write_kineto(tmp_path / '"<.json', run, deviceProperties=[{"name": HOSTILE}])
    path.write_bytes(path.read_bytes().replace(b"LATIN", b"caf\xe9"))
    events = perfetto(path)
    assert {event["name"] for event in of(events, "kernel")} == {"embed", HOSTILE, "caf\ufffd"}
    assert of(events, "user_annotation")[0]["name"] == HOSTILE
    assert any(HOSTILE in e["args"]["name"] for e in events if e["name"] == "process_name")
    assert {row["name"] for row in tables(path)("SELECT * FROM names")} >= {HOSTILE, "caf\ufffd"}


def test_gzipped_and_on_standard_output(build, tmp_path):
    path = tracers.write_kineto(tmp_path / "trace", run_of())
    packed = export(build, "perfetto", tmp_path / "o.json.gz", path)
    done = analyzer.gputap(build, "export", "-f", "perfetto", "-o", "-", path)
    assert gzip.decompress(packed.read_bytes()).decode() == done.stdout != ""


@pytest.mark.parametrize("detail", ["default", "all"])
def test_a_log_converts_to_itself_and_no_other_format_replaces_it(build, tmp_path, detail):
    logs, *_ = recorded(build, tmp_path / "run", "--generate", 4, "--graphs", GPUTAP_DETAIL=detail)
    copy = export(build, "gputap", tmp_path / "copy", logs)
    done = analyzer.gputap(build, "export", "-f", "sqlite", "-o", copy, logs)
    assert "it is a log" in done.stderr
    original, converted = (
        [r for r in analyzer.document(build, "dump", path)["records"][1:] if r["type"] != "end"]
        for path in (logs, copy)
    )
    assert converted == original


def test_an_earlier_run_among_the_inputs_is_not_replaced(build, tmp_path):
    old, new = (recorded(build, tmp_path / n, "--generate", 2, GPUTAP_RUN=n)[0] for n in "ab")
    (log,) = old.iterdir()
    done = analyzer.gputap(build, "export", "-f", "gputap", "-o", log, old, new)
    assert "it is a log of an earlier run" in done.stderr


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_an_earlier_trace_that_is_named_is_not_replaced(build, tmp_path):
    old = tracers.write_kineto(tmp_path / "old.json", run_of())
    new = tracers.write_kineto(tmp_path / "new.json", run_of(start=90_000_000_000_000))
    before = contents(tmp_path)
    done = analyzer.gputap(build, "export", "-f", "sqlite", "-o", old, old, new)
    assert "it is an input" in done.stderr
    assert contents(tmp_path) == before


def test_a_later_part_of_the_log_is_not_replaced(build, tmp_path):
    logs = shutil.copytree(Path(__file__).parents[1] / "fixtures/version-1.1", tmp_path / "logs")
    before = contents(logs)
    done = analyzer.gputap(build, "export", "-f", "gputap", "-o", max(logs.glob("*.gputap")), logs)
    assert "it is an input" in done.stderr
    assert contents(logs) == before


@pytest.mark.parametrize("form", FORMATS)
def test_a_failure_changes_no_file(build, tmp_path, form):
    good = tracers.write_kineto(tmp_path / "good", run_of(steps=50))
    (tmp_path / "bad").write_text(good.read_text()[:-9000] + "\0?")
    (tmp_path / "old").write_text("precious")
    (tmp_path / "link").symlink_to(good)
    before = contents(tmp_path)

    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    for target, source, cause, options in [
        ("old", "bad", "not valid JSON", {}),
        ("link", "good", "it is an input", {}),
        ("none/x", "good", "No such file", {}),
        (".", "good", "Is a directory", {}),
        ("old", "good", "cannot write old", {"preexec_fn": fill_disk}),
    ]:
        arguments = "export", "-f", form, "-o", target, source
        done = analyzer.gputap(build, *arguments, cwd=tmp_path, **options)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
        assert contents(tmp_path) == before


def limit_files():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_signal_leaves_no_directory(build, tmp_path):
    runs = [run_of(steps=1, pid=pid) for pid in range(1, 200)]
    runs.append(run_of(pid=200, names=[random.Random(0).randbytes(2000).hex()]))
    trace = tracers.write_rpd(tmp_path / "trace", *runs)
    arguments = "export", "-f", "gputap", "-o", tmp_path / "out", trace
    assert analyzer.gputap(build, *arguments, preexec_fn=limit_files).returncode == -signal.SIGXFSZ
    assert list(tmp_path.iterdir()) == [trace]


# As a thread that is not in the handler takes a signal that comes while the file is removed.
SECOND_SIGNAL = """
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

int unlink(const char *path)
{
    static int calls;

    sigprocmask(SIG_SETMASK, &(sigset_t){0}, 0);
    if (!calls++)
        raise(SIGXFSZ);
    return unlinkat(AT_FDCWD, path, 0);
}
"""


def export_with_preload(build, folder, source, prepare):
    """Returns the status, and whether the folder is as it was."""
    if host.sanitizer_runtimes(build):
        pytest.skip("the sanitizers handle signals in their own way")
    trace = tracers.write_kineto(folder / "trace", run_of(steps=50))
    compiler = ["cc", "-x", "c", "-", "-shared", "-fPIC", "-o", folder / "preload.so"]
    subprocess.run(compiler, input=source, text=True, check=True)
    before = contents(folder)
    arguments = "export", "-f", "perfetto", "-o", folder / "out", trace
    env = {"LD_PRELOAD": str(folder / "preload.so")}
    done = analyzer.gputap(build, *arguments, env=env, preexec_fn=prepare)
    return done.returncode, contents(folder) == before


def test_a_second_signal_leaves_no_file(build, tmp_path):
    outcome = export_with_preload(build, tmp_path, SECOND_SIGNAL, limit_files)
    assert outcome == (-signal.SIGXFSZ, True)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGPIPE", "SIGXCPU"])
def test_a_signal_before_the_rename_leaves_no_file(build, tmp_path, name):
    number = signal.Signals[name]
    source = f"#include <signal.h>\nint rename(void) {{ return raise({name}); }}"

    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(number, signal.SIG_DFL)

    assert export_with_preload(build, tmp_path, source, prepare) == (-number, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o x", "give --format perfetto, sqlite or gputap"),
        ("-f csv -o x", "--format csv"),
        ("-f sqlite", "give -o FILE"),
        ("-f sqlite -o -", "needs a file"),
        ("-f sqlite -o x --steps 5-2", "--steps 5-2"),
        ("-f sqlite -o x --steps 99-", "numbered from 0"),
        ("-f sqlite -o x --window 3", "--window 3"),
        ("-f sqlite -o x --window 1h-", "--window 1h-"),
        ("-f sqlite -o x --window 9s-", "GPU work ends after"),
        ("-f sqlite -o x --window 0-1 --steps 1", "not both"),
        ("-f gputap -o x --steps 1", "converted whole"),
    ],
)
def test_bad_usage(build, tmp_path, arguments, cause):
    path = tracers.write_kineto(tmp_path / "trace", run_of())
    done = analyzer.gputap(build, "export", *arguments.split(), path, cwd=tmp_path)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.long
def test_holistic_trace_analysis_finds_the_same_busy_time(build, tmp_path, marked):
    if not hta.PYTHON.exists():
        pytest.skip("no HolisticTraceAnalysis; run tools/fetch-hta")
    names = "vllm_gb10", "vllm_amd_fp8", "vllm_l20", "neg_kineto2021"
    every_op = recorded(build, tmp_path / "run", "--generate", 8, GPUTAP_DETAIL="all")[0]
    sources = [*map(real, names), marked[0], every_op]
    paths = [export(build, "perfetto", tmp_path / f"{i}.json", s) for i, s in enumerate(sources)]
    output = subprocess.check_output(hta.command(*paths), env=hta.ENVIRONMENT, timeout=300)
    for source, busy in zip(sources, map(float, output.split()), strict=True):
        metric = analyzer.metrics(build, source)["gpu.busy_time"]
        if "low" in metric:
            assert metric["low"] <= busy <= metric["high"]
        else:
            # It keeps microseconds since a boot in doubles.
            assert busy == pytest.approx(metric["value"], rel=1e-5)
