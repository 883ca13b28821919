"""The verbs as people use them: options, formats, bad files, kills and reused directories."""

import csv
import gzip
import io
import json
import random
import shutil
import signal
import subprocess

import pytest
from support import analyzer, host, truth

TINY = ("--layers", 2, "--hidden", 256, "--ffn", 512, "--vocab", 1000, "--prompt", 7)
VERBS = ("report", "steps", "kernels", "dump")


@pytest.fixture(scope="module")
def log(build, tmp_path_factory):
    directory = tmp_path_factory.mktemp("engine")
    truth.run_engine(build, directory, *TINY, "--generate", 10, logs=directory / "logs")
    (path,) = (directory / "logs").iterdir()
    return path


def run_engine(build, logs, *arguments, options=()):
    engine = build / "tests/engine/engine-cuda"
    env = host.simulated(build)
    return analyzer.gputap(build, "run", "-o", logs, *options, "--", engine, *arguments, env=env)


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1
    assert cause in done.stderr


def test_run_reports_on_stderr(build, tmp_path):
    done = run_engine(build, tmp_path, *TINY, "--generate", 5, options=("--format", "json"))
    assert done.returncode == 0
    assert "decode tokens" in done.stdout
    report = json.loads(done.stderr)
    assert report["simulated"]
    assert report["metrics"]["decode.tokens"]["value"] == 4


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM)])
def test_run_exits_as_the_engine_did(build, tmp_path, script, status):
    done = analyzer.gputap(
        build, "run", "-o", tmp_path / "logs", "sh", "-c", script, env=host.simulated(build)
    )
    assert done.returncode == status
    assert "left no log" in done.stderr
    assert not (tmp_path / "logs").exists()


def test_run_waits_for_its_engine_where_children_are_ignored(build, tmp_path):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    command = "run", "-o", tmp_path, "sh", "-c", "exit 7"
    done = analyzer.gputap(build, *command, env=host.simulated(build), preexec_fn=ignore)
    assert done.returncode == 7


def test_run_names_a_missing_engine(build):
    done = analyzer.gputap(build, "run", "--", "no-such-engine")
    assert (done.returncode, done.stderr.count("no-such-engine")) == (127, 1)


def test_run_passes_a_signal_on(build, tmp_path):
    script = "trap 'exit 5' TERM; echo ready; for i in $(seq 600); do sleep 0.05; done"
    argv = [build / "analyzer/gputap", "run", "-o", tmp_path, "sh", "-c", script]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=host.simulated(build)) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 5


def test_run_works_from_a_path_with_spaces(build, tmp_path):
    copy = tmp_path / "my tools"
    for part in ("analyzer/gputap", "interpose/libgputap.so"):
        (copy / part).parent.mkdir(parents=True)
        shutil.copy(build / part, copy / part)
    engine = build / "tests/engine/engine-cuda"
    done = analyzer.gputap(copy, "run", engine, *TINY, env=host.simulated(build), cwd=copy)
    assert "Verdict" in done.stderr
    assert len(list((copy / "gputap-logs").iterdir())) == 1


def test_a_reused_directory_gives_the_newest_run(build, tmp_path):
    for generate in (9, 4):
        assert run_engine(build, tmp_path, *TINY, "--generate", generate).returncode == 0
    report = analyzer.report(build, tmp_path)
    assert report["metrics"]["decode.tokens"]["value"] == 3
    assert report["notes"] == ["this is the newest run of 2"]


def test_engines_one_after_another_are_reported_apart(build, tmp_path):
    engine = " ".join(map(str, [build / "tests/engine/engine-cuda", *TINY]))
    script = f"{engine} --generate 9; {engine} --generate 4"
    analyzer.gputap(build, "run", "-o", tmp_path, "sh", "-c", script, env=host.simulated(build))
    report = analyzer.report(build, tmp_path)
    sections = [report, *report["other_engines"]]
    assert [section["metrics"]["decode.tokens"]["value"] for section in sections] == [8, 3]
    text = analyzer.gputap(build, "report", tmp_path).stdout
    assert text.count("Verdict") == 2
    assert text.count("GPU span") == text.count("GPU span, whole run") == 1
    for rule, status in (("decode.tokens<4", 1), ("decode.tokens>7", 1), ("decode.tokens<3", 0)):
        assert analyzer.gputap(build, "diff", "--fail-if", rule, tmp_path).returncode == status


def test_a_gzipped_log_in_a_directory_gets_its_cure(build, log, tmp_path):
    (tmp_path / "a.gputap.gz").write_bytes(gzip.compress(log.read_bytes()))
    done = analyzer.gputap(build, "report", tmp_path)
    assert done.returncode == 2 and "gzip -d" in done.stderr


def test_a_log_given_twice_counts_once(build, log, tmp_path):
    shutil.copy(log, tmp_path / "copy.gputap")
    assert analyzer.values(build, log, log.parent, tmp_path)["decode.tokens"] == 9


@pytest.mark.parametrize("api", ["cuda", "hip"])
def test_a_killed_engine_keeps_every_call(build, tmp_path, api):
    logs = tmp_path / "logs"
    (device,) = truth.run_engine(build, tmp_path, *TINY, "--kill-after", 20, api=api, logs=logs)
    report = analyzer.report(build, logs)
    assert report["metrics"]["calls.launches"]["value"] == device.account["launch_calls"]
    assert report["metrics"]["records.lost"]["value"] == 0
    assert "killed" in report["notes"][0]
    outline = analyzer.outline(analyzer.steps(build, logs))
    assert outline == [(step.phase, step.tokens) for step in device.steps]


def test_run_folds_a_killed_engines_ring(build, tmp_path):
    done = run_engine(build, tmp_path, *TINY, "--kill-after", 20)
    assert done.returncode == -signal.SIGKILL
    (path,) = tmp_path.iterdir()
    values = analyzer.values(build, path)
    assert (values["prefill.steps"] + values["decode.steps"], values["records.lost"]) == (20, 0)


@pytest.fixture(scope="module")
def long_log(build, tmp_path_factory):
    """Several chunks long."""
    directory = tmp_path_factory.mktemp("long")
    arguments = (*TINY, "--generate", 8000)
    truth.run_engine(build, directory, *arguments, logs=directory / "logs", skip_waits=True)
    (path,) = (directory / "logs").iterdir()
    return path.read_bytes()


def test_a_truncated_log_reports_what_it_holds(build, tmp_path, long_log):
    path = tmp_path / "cut.gputap"
    path.write_bytes(long_log[: len(long_log) * 3 // 4])
    report = analyzer.report(build, path)
    assert 0 < report["metrics"]["decode.tokens"]["value"] < 7999
    assert report["metrics"]["records.lost"]["value"] is None
    assert "truncated" in analyzer.gputap(build, "report", path).stdout


def test_a_short_log_that_lacks_its_end_still_reports(build, tmp_path, log):
    path = tmp_path / "cut.gputap"
    path.write_bytes(log.read_bytes()[: log.stat().st_size * 9 // 10])
    report = analyzer.report(build, path)
    assert report["metrics"]["gpu.kernels"]["value"] > 0
    assert "truncated" in report["notes"][0]


def test_a_damaged_chunk_is_counted(build, tmp_path, long_log):
    path, damaged = tmp_path / "damaged.gputap", bytearray(long_log)
    damaged[len(damaged) // 2] ^= 0xFF
    path.write_bytes(damaged)
    report = analyzer.report(build, path)
    assert report["metrics"]["records.lost"]["value"] > 0
    assert "damaged" in report["notes"][0]
    assert {step["tokens"] for step in analyzer.steps(build, path)[1:]} <= {1, None}


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    "content",
    [b"", b"hello\n", random.Random(1).randbytes(5000), b'{"a": [1]}', b"{oops", b"\x1f\x8bnot"],
    ids=["empty", "text", "noise", "json", "bad-json", "bad-gzip"],
)
def test_a_file_that_is_no_log(build, tmp_path, verb, content):
    path = tmp_path / "file.gputap"
    path.write_bytes(content)
    assert_refused(analyzer.gputap(build, verb, "--format", "json", path), str(path))


def test_a_missing_file_and_an_empty_directory(build, tmp_path):
    assert_refused(analyzer.gputap(build, "report", tmp_path / "nothing"), "No such file")
    assert_refused(analyzer.gputap(build, "report", tmp_path), "no log here")


def test_a_log_with_no_gpu_work_is_an_error(build, tmp_path):
    script = "import ctypes; ctypes.CDLL('libcuda.so.1').cuCtxSynchronize()"
    env = host.simulated(build, tmp_path, ASAN_OPTIONS="detect_leaks=0")
    subprocess.run(["python3", "-c", script], env=env, check=True)
    assert_refused(analyzer.gputap(build, "report", tmp_path), "no GPU work")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--format", "xml"), "text, json"),
        (("--skip", "-1"), "number of steps"),
        (("--peak-bandwidth", "fast"), "3.35TB/s"),
        (("--peak-bandwidth", "936"), "3.35TB/s"),
        (("--peak-bandwidth", "3,35TB/s"), "3.35TB/s"),
        (("--peak-bandwidth", "900Gb/s"), "3.35TB/s"),
        (("--kernel-names", "nowhere.ini"), "nowhere.ini"),
        (("--frobnicate",), "--frobnicate"),
    ],
    ids=str,
)
def test_bad_options(build, log, arguments, cause):
    assert_refused(analyzer.gputap(build, "report", *arguments, log), cause)


@pytest.mark.parametrize(
    "option", [("--detail", "most"), ("--mark-budget", "lots"), ("--mark-budget", "2")], ids=str
)
def test_run_refuses_bad_options_before_the_engine_starts(build, option):
    assert_refused(analyzer.gputap(build, "run", *option, "echo", "started"), option[1])


@pytest.mark.parametrize(
    ("text", "peak"), [("4.8TB/s", 4.8e12), ("936 GB/s", 936e9), ("2GiB/s", 2**31)]
)
def test_a_declared_peak(build, log, text, peak):
    metrics = analyzer.metrics(build, "--peak-bandwidth", text, log)
    utilization = metrics["decode.bandwidth_utilization"]
    assert utilization["value"] == pytest.approx(metrics["decode.bandwidth"]["value"] / peak)
    assert utilization["basis"] == "declared"
    assert ("reason" in utilization) == (utilization["value"] > 1)


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n[experts]\nmine = *nothing* ; *swiglu*\n",
        "\ufeff# mine\r\n[experts]\r\nmine = *swiglu*\r\n",
        "# mine\r[experts]\rmine = *swiglu*\r",
        '[experts]\nmine = "*nothing*;*swiglu*"\n',
        "[experts]\nmine = *swiglu*  # routed\n",
    ],
    ids=["plain", "windows", "returns", "quoted", "commented"],
)
def test_users_extend_the_kernel_names(build, log, tmp_path, text):
    names = tmp_path / "names.ini"
    names.write_bytes(text.encode())
    metrics = analyzer.metrics(build, "--kernel-names", names, log)
    assert "experts" in metrics["decode.weight_bytes_per_step"]["reason"]


def test_kernel_names_may_come_through_a_pipe(build, log):
    arguments = ("report", "--kernel-names", "/dev/stdin", "-f", "json", log)
    done = analyzer.gputap(build, *arguments, input="[collective]\ntest = *add_residual*\n")
    assert json.loads(done.stdout)["metrics"]["decode.ledger.compute.collective"]["value"] != 0


def test_ab_finds_bad_kernel_names_before_it_runs_anything(build, tmp_path):
    arguments = ("ab", "--kernel-names", "nowhere.ini", "touch ran", "touch ran")
    assert_refused(analyzer.gputap(build, *arguments, cwd=tmp_path), "nowhere.ini")
    assert not list(tmp_path.iterdir())


def test_every_figure_says_how_it_was_got(build, log):
    metrics = analyzer.metrics(build, log)
    manual = "".join(page.read_text() for page in (host.ROOT / "docs").glob("*.md"))
    for name, metric in metrics.items():
        assert metric["basis"] in ("measured", "sampled", "inferred", "declared", "estimated")
        assert metric["value"] is not None or metric["reason"], name
        assert name.rpartition(".")[2] + "`" in manual, name
    assert metrics["mixed.tokens_per_s"]["value"] is None


@pytest.mark.parametrize("verb", ["steps", "kernels"])
def test_a_table_has_the_same_rows_in_every_format(build, log, verb):
    rows = analyzer.document(build, verb, log)[verb]
    output = {f: analyzer.gputap(build, verb, "-f", f, log).stdout for f in ("text", "csv")}
    table = list(csv.DictReader(io.StringIO(output["csv"])))
    assert [row["phase"] for row in table] == [row["phase"] for row in rows]
    assert list(table[0]) == list(rows[0])
    assert output["text"].count("\n") == len(rows) + 1
    markdown = analyzer.gputap(build, verb, "-f", "markdown", log).stdout
    assert markdown.count("|\n") == len(rows) + 2


def test_dump_shows_every_launch(build, log):
    records = analyzer.document(build, "dump", log)["records"]
    launches = [record for record in records if record["type"] == "launch"]
    assert len(launches) == analyzer.values(build, log)["calls.launches"]
    assert {record["call"] for record in launches} == {"cuLaunchKernel"}
    assert analyzer.gputap(build, "dump", log).stdout.count("\n") == len(records)


def test_a_full_disk_is_an_error(build, log):
    with open("/dev/full", "w") as full:
        done = subprocess.run([build / "analyzer/gputap", "steps", log], stdout=full)
    assert done.returncode == 2
