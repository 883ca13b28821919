"""`gputap watch` and the Prometheus series: live totals are those of the final report."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from support import analyzer, host, llama, terminal, truth, watching
from support.models import MODELS

TINY = ("--layers", 2, "--hidden", 256, "--ffn", 512, "--vocab", 1000, "--prompt", 7)
PARTS = ("compute", "copy_wait", "host", "gputap", "residual")
SHIPPED = host.ROOT / "docs/prometheus"


@contextlib.contextmanager
def engine(build, logs, *arguments, run="fleet", **variables):
    env = host.simulated(build, logs, GPUTAP_RUN=run, **(truth.UNMOVED_WEIGHTS | variables))
    argv = [build / "tests/engine/engine-cuda", *TINY, *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, argv)), env=env, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def record(build, logs, *arguments, **options):
    with engine(build, logs, *arguments, **options) as process:
        process.wait(watching.TIMEOUT_S)


def reported(build, logs, *options):
    done = analyzer.gputap(build, "report", "--format", "prometheus", *options, logs)
    assert done.returncode == 0, done.stderr
    return watching.Series(done.stdout)


def assert_same_totals(live, final):
    for name in ("steps_total", "tokens_total", "weight_read_bytes_total", "copy_bytes_total"):
        assert live.select(name) == final.select(name)
    for name in ("kernels_total", "lost_records_total"):
        assert live.sum(name) == final.sum(name)


@pytest.fixture(scope="module")
def finished(build, tmp_path_factory):
    logs = tmp_path_factory.mktemp("finished")
    record(build, logs, "--generate", 21, "--requests", 3, "--batch", 2)
    return logs


def test_the_series_agree_with_the_report(build, finished):
    series, values = reported(build, finished), analyzer.values(build, finished)
    assert series.sum("tokens_total", phase="decode") == values["decode.tokens"] == 120
    assert series.sum("tokens_total", phase="prefill") == values["prefill.tokens"] == 42
    assert series.sum("ttft_seconds_count") == values["ttft.count"]
    assert series.sum("copy_bytes_total", kind="uploads") == values["uploads.bytes"]
    weights = values["decode.weight_bytes_per_step"] * values["decode.steps"]
    assert series.sum("weight_read_bytes_total", phase="decode") == pytest.approx(weights)
    for part in PARTS:
        seconds = series.sum("ledger_seconds_total", phase="decode", part=part)
        assert seconds == pytest.approx(values[f"decode.ledger.{part}"])
    assert series.sum("figure", metric="decode.tokens_per_s") == values["decode.tokens_per_s"]
    watching.promtool("check", "metrics", text=series.text)


def test_histograms_count_each_timed_step(build, finished):
    series = reported(build, finished)
    steps = analyzer.steps(build, finished)
    timed = [s for s in steps if s["phase"] == "decode" and s["basis"] == "measured"]
    histograms = [("step_duration_seconds", "time", {})]
    histograms += [("step_ledger_seconds", part, {"part": part}) for part in PARTS]
    for name, key, labels in histograms:
        buckets = series.select(f"{name}_bucket", phase="decode", **labels)
        assert len(buckets) > 20
        for _, bucket, count in buckets:
            assert count == sum(step[key] <= float(bucket["le"]) for step in timed)
        total = series.sum(f"{name}_sum", phase="decode", **labels)
        assert total == pytest.approx(sum(step[key] for step in timed))


def test_what_is_not_measured_has_no_series(build, tmp_path):
    record(build, tmp_path, "--generate", 1, GPUTAP_SENSORS="off")
    series = reported(build, tmp_path)
    assert series.sum("tokens_total", phase="prefill") == 7
    assert not re.search(r'phase="(decode|mixed)"|metric="(decode|mixed)|joules|NaN', series.text)


def test_the_shipped_configuration_is_valid():
    watching.promtool("check", "config", SHIPPED / "prometheus.yml")


def test_before_any_work_the_answer_is_503(build, tmp_path):
    logs = tmp_path / "yet-to-come"
    with watching.watch(build, logs) as watch:
        assert watching.get(watch.port, "/metrics")[0] == 503
        assert watching.get(watch.port, "/")[0] == 404
        assert watching.get(watch.port, "/metrics", "POST")[0] == 405
        record(build, logs, "--generate", 5)
        watch.until("tokens_total", 4, phase="decode")
        assert re.search(r"^decode +4 +4 ", watch.stop()[0], re.M)


def test_slow_and_broken_clients_keep_no_scrape_out(build, finished):
    openings = [b"", b"GET /met", b"\xff" * 99, b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"]
    openings += [b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999\r\n\r\n"]
    with watching.watch(build, finished) as watch, contextlib.ExitStack() as clients:
        watch.until("tokens_total", 120, phase="decode")
        for number in range(500):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", watch.port)))
            client.sendall(openings[number % len(openings)])
            if number % 7 == 0:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                client.close()
        assert watching.get(watch.port, "/metrics", timeout_s=20)[0] == 200
        assert len(os.listdir(f"/proc/{watch.process.pid}/fd")) < 140
        watch.stop()


def test_a_directory_that_cannot_be_listed_for_a_while(build, tmp_path):
    logs = tmp_path / "logs"
    record(build, logs, "--generate", 3)
    with watching.watch(build, logs) as watch:
        watch.until("tokens_total", 2, phase="decode")
        logs.rename(tmp_path / "old")
        logs.touch()
        assert "trying again" in watch.process.stderr.readline()
        logs.unlink()
        record(build, logs, "--generate", 4)
        watch.until("tokens_total", 5, phase="decode")


def test_an_idle_worker_shows_its_last_request_and_a_killed_one_keeps_it(build, tmp_path):
    arguments = ("--generate", 10, "--requests", 2, "--pause-ms", 3_600_000)
    with watching.watch(build, tmp_path) as watch, engine(build, tmp_path, *arguments) as process:
        watch.until("tokens_total", 9, phase="decode")
        watch.until("workers", 1, state="idle")
        process.kill()
        live = watch.until("ended_workers_total", 1, how="killed")
        assert live.sum("workers") == 0
        assert_same_totals(live, reported(build, tmp_path))
        assert "was killed" in watch.stop()[1]
    assert list(tmp_path.glob("*.ring"))


def test_a_busy_worker_is_followed_and_no_half_pass_is_counted(build, tmp_path):
    arguments = ("--generate", 100, "--requests", 4, "--batch", 3, "--launch-delay-us", 100)
    with watching.watch(build, tmp_path) as watch, engine(build, tmp_path, *arguments):
        live = watch.until("ended_workers_total", 1, how="exited")
    assert live.sum("tokens_total", phase="decode") == 4 * 99 * 3
    final = reported(build, tmp_path)
    assert_same_totals(live, final)


def test_a_phases_energy_ends_as_the_reports_does(build, tmp_path):
    """The worker is seen idle between its two requests."""
    arguments = ("--generate", 200, "--requests", 2, "--bandwidth", 1, "--pause-ms", 1200)
    variables = {"GPUTAP_SIM_IDLE_POWER_MW": 60_000, "GPUTAP_POWERCAP": tmp_path}
    with watching.watch(build, tmp_path) as watch, engine(build, tmp_path, *arguments, **variables):
        live = watch.until("ended_workers_total", 1)
    final = reported(build, tmp_path)
    assert final.sum("energy_joules_total", phase="decode") > 0
    assert live.select("energy_joules_total") == final.select("energy_joules_total")


def test_a_counter_that_freezes_ends_the_series_of_energy(build, tmp_path):
    arguments = ("--generate", 100_000, "--bandwidth", 1)
    with (
        watching.watch(build, tmp_path) as watch,
        engine(build, tmp_path, *arguments, GPUTAP_SIM_FREEZE_MS=1000) as process,
    ):
        frozen = watching.eventually(
            watch.scrape,
            lambda series: (
                (series.sum("ledger_seconds_total") or 0) > 2
                and not series.select("gpu_energy_joules_total")
            ),
        )
        assert process.poll() is None
    assert not frozen.select("energy_joules_total", phase="decode")


def test_a_log_that_arrives_in_pieces(build, finished, tmp_path):
    (log,) = finished.iterdir()
    content, final = log.read_bytes(), reported(build, finished)
    with watching.watch(build, tmp_path) as watch, open(tmp_path / log.name, "wb", 0) as copy:
        for piece in (content[:5], content[5:40], content[40:-20]):
            copy.write(piece)
            watch.scrape()
        watch.until("workers", 1)
        copy.write(content[-20:])
        assert_same_totals(watch.until("ended_workers_total", 1), final)


@pytest.mark.once
def test_workers_come_and_go_and_their_logs_are_deleted(build, tmp_path):
    """More of them than the watch keeps."""
    with watching.watch(build, tmp_path) as watch:
        for wave in (1, 2):
            for _ in range(18):
                record(build, tmp_path, "--generate", 4)
            live = watch.until("ended_workers_total", 18 * wave)
            for log in tmp_path.iterdir():
                log.unlink()
        assert live.sum("tokens_total", phase="decode") == 36 * 3
        assert live.sum("steps_total", phase="prefill") == 36
        assert "leaves out the first 16" in watch.stop()[0]


def test_runs_are_kept_apart_and_earlier_ones_left_out(build, tmp_path):
    record(build, tmp_path, "--generate", 3, run="old")
    record(build, tmp_path, "--generate", 5, run="newest")
    (tmp_path / "junk.gputap").write_text("junk")
    os.utime(tmp_path / "junk.gputap", (0, 0))
    with watching.watch(build, tmp_path) as watch:
        watch.until("tokens_total", 4, phase="decode")
        record(build, tmp_path, "--generate", 7, run="next")
        live = watch.until("ended_workers_total", 2)
        messages = watch.stop()[1]
    counts = {s[1]["run"]: s[2] for s in live.select("tokens_total", phase="decode")}
    assert counts == {"newest": 4, "next": 6}
    assert "1 log of earlier runs" in messages
    assert messages.count("not a gputap log") == 1


@pytest.mark.once
def test_a_server_that_outlives_many_runs_keeps_its_last_counts(build, tmp_path):
    arguments = ("--generate", 10, "--requests", 2, "--pause-ms", 3_600_000)
    with watching.watch(build, tmp_path) as watch, engine(build, tmp_path, *arguments) as server:
        watch.until("tokens_total", 9, phase="decode")
        for number in range(66):
            record(build, tmp_path, "--generate", 1, run=number)
        watch.until("ended_workers_total", 1, run="65")
        server.kill()
        live = watch.until("ended_workers_total", 1, run="fleet")
    assert len(live.select("run_info")) == 64


def test_the_tokens_of_ranks_count_once(build, tmp_path):
    names, logs = tmp_path / "names.ini", tmp_path / "logs"
    names.write_text("[collective]\ntest = *add_residual*\n")
    arguments = ("--generate", 30, "--requests", 3, "--pause-ms", 700)
    with (
        watching.watch(build, logs, "--kernel-names", names) as watch,
        engine(build, logs, *arguments),
        engine(build, logs, *arguments),
    ):
        live = watch.until("ended_workers_total", 2)
    assert live.sum("tokens_total", phase="decode") == 3 * 29
    assert_same_totals(live, reported(build, logs, "--kernel-names", names))


def test_a_rotated_log_is_one_worker(build, tmp_path):
    arguments = ("--generate", 400, "--requests", 6, "--pause-ms", 200)
    with watching.watch(build, tmp_path) as watch:
        record(build, tmp_path, *arguments, GPUTAP_MAX_SIZE="400KiB")
        live = watch.until("ended_workers_total", 1)
    assert list(tmp_path.glob("*.000001.gputap")) and list(tmp_path.glob("*.000002.gputap"))
    assert live.sum("tokens_total", phase="decode") == 6 * 399
    assert live.sum("lost_records_total") == 0


@pytest.mark.long
def test_parts_that_go_before_they_are_read_count_as_lost(build, tmp_path):
    arguments = ("--generate", 2000, "--requests", 3, "--pause-ms", 1000)
    with (
        watching.watch(build, tmp_path) as watch,
        engine(build, tmp_path, *arguments, GPUTAP_MAX_SIZE="64KiB") as process,
    ):
        watch.until("workers", 1)
        watch.process.send_signal(signal.SIGSTOP)
        process.wait(watching.TIMEOUT_S)
        watch.process.send_signal(signal.SIGCONT)
        live = watch.until("ended_workers_total", 1, how="exited")
    assert live.sum("lost_records_total") > 0
    assert live.sum("tokens_total", phase="decode") < 3 * 1999
    assert live.sum("tokens_total", phase="prefill") in (None, 7, 14, 21)


@pytest.mark.long
@pytest.mark.once
def test_memory_does_not_grow_with_steps(build, tmp_path):
    """With no marks: how long work waits for them, within a bound, is a matter of chance."""
    clock = host.preload(build, build / "tests/sim/libsimclock.so")
    variables = {"LD_PRELOAD": clock, "GPUTAP_CLOCK": "monotonic", "GPUTAP_MARK_BUDGET": 0}
    peaks_kib = []
    for requests in (150, 600):
        logs, arguments = tmp_path / str(requests), ("--graphs", "--generate", 1000, "--requests")
        record(build, logs, *arguments, requests, **variables)
        with watching.watch(build, logs) as watch:
            watch.until("steps_total", 1000 * requests)
            status = Path(f"/proc/{watch.process.pid}/status").read_text()
        peaks_kib.append(int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
    assert peaks_kib[1] < peaks_kib[0] + 8192


def test_the_view_on_a_terminal(build, finished):
    argv = [build / "analyzer/gputap", "watch", "--interval", 0.1, finished]
    shown = terminal.run(argv, interrupt_at="DECODE TOKENS/S", rows=12)
    frames = shown.split("\x1b[H")
    assert all(frame.count("\n") < 12 for frame in frames[1:-1])
    screen, _, last_view = shown.rpartition("\x1b[?1049l")
    assert "1 exited" in screen
    assert re.search(r"^decode +60 +120 ", last_view, re.M)


def test_once(build, finished):
    done = analyzer.gputap(build, "watch", "--once", "--format", "json", finished)
    assert json.loads(done.stdout) == analyzer.report(build, finished)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--listen", "http", "."], "give a port"),
        (["--listen", "70000", "."], "give a port"),
        (["--interval", "0", "."], "give seconds"),
        (["--kernel-names", "missing.ini", "."], "missing.ini"),
        (["--once", "."], "no log here"),
        (["not/there"], "no such directory"),
        ([__file__], "not a directory"),
        ([".", "."], "one directory"),
    ],
)
def test_bad_usage(build, tmp_path, arguments, cause):
    done = analyzer.gputap(build, "watch", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_port_that_is_taken(build, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = analyzer.gputap(build, "watch", "--listen", f":{taken.getsockname()[1]}", tmp_path)
    assert done.returncode == 2
    assert "already in use" in done.stderr


@contextlib.contextmanager
def prometheus(directory, target_port):
    """With the shipped configuration, quickened. Yields a function that runs a query."""
    config = (SHIPPED / "prometheus.yml").read_text()
    config = config.replace("15s", "250ms").replace(":9464", f":{target_port}")
    (directory / "prometheus.yml").write_text(config)
    shutil.copy(SHIPPED / "rules.yml", directory)
    argv = [
        watching.program("prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
    ]
    argv += ["--web.listen-address=127.0.0.1:0"]
    log = directory / "prometheus.log"
    with log.open("w") as err, subprocess.Popen(argv, cwd=directory, stderr=err) as process:

        def query(expression):
            path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
            answer = json.loads(watching.get(port, path)[1])
            return [float(each["value"][1]) for each in answer["data"]["result"]]

        try:
            watching.eventually(log.read_text, lambda text: "Server is ready" in text)
            pattern = r'"Listening on" address=127\.0\.0\.1:(\d+)'
            port = int(watching.eventually(lambda: re.search(pattern, log.read_text()))[1])
            yield query
        finally:
            process.kill()


@pytest.mark.once
def test_prometheus_scrapes_a_running_llama_server(build, tmp_path):
    logs, decode = tmp_path / "logs", 'gputap_tokens_total{phase="decode"}'
    with watching.watch(build, logs) as watch, prometheus(tmp_path, watch.port) as query:
        env = host.simulated(build, logs, GPUTAP_SIM_KERNEL_NS=150_000)
        with llama.server(MODELS["llama-tiny"], env) as server:
            server.complete(20, 11)
            watching.eventually(lambda: query(decode), lambda tokens: tokens == [10])
            server.sequential([(600, 101)])
            watching.eventually(lambda: query('gputap_energy_joules_total{phase="decode"}'))
            server.sequential([(7, 41)])
            watching.eventually(lambda: query(decode), lambda tokens: tokens == [150])
            watching.promtool("check", "metrics", text=watch.scrape().text)
            buckets = 'gputap_step_duration_seconds_bucket{phase="decode"}'
            (median,) = query(f"histogram_quantile(0.5, {buckets})")
            for rule in re.findall(r"record: (\S+)", (SHIPPED / "rules.yml").read_text()):
                watching.eventually(lambda rule=rule: query(f"{rule} > 0"))
        live = watch.until("ended_workers_total", 1)
    values = analyzer.values(build, logs)
    assert median == pytest.approx(values["decode.step_time.p50"], rel=0.35)
    assert live.sum("tokens_total", phase="prefill") == values["prefill.tokens"] == 627
    assert_same_totals(live, reported(build, logs))
