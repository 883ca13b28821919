"""The files that a recording makes: where there is no room for them, what they may write over,
what they hold, and what a kill leaves of them."""

import ctypes
import mmap
import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import time

import pytest
from shim_support import HOST, NO_LEAK_CHECK, ONE_COMPLAINT, SECRET, R, counts_of

NAMES_THE_LOGS = r"gputap: [^\n]*logs[^\n]*\n"
PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def plain_output(steps):
    return f"{steps * (steps + 1) // 2}\nlaunches {steps}\n"


def test_an_output_directory_that_vanishes(runner):
    output = runner.run(HOST, "vanish", 100, stderr=NAMES_THE_LOGS, **NO_LEAK_CHECK)
    assert output == runner.run(HOST, "vanish", 100, shim=False, GPUTAP_OUT=runner.out)
    assert not runner.out.exists()


def in_own_mounts(runner, options, script):
    """Runs the script with the host's logs on a file system of its own, which binds root too."""
    runner.out.mkdir()
    start = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o {options} none {runner.out}"
    if subprocess.run([*start, mount], capture_output=True).returncode != 0:
        pytest.skip("cannot make a mount namespace")
    env = runner.environment(**NO_LEAK_CHECK)
    programs = runner.build / "tests/shim"
    script = script.format(
        host=f"LD_PRELOAD={env.pop('LD_PRELOAD')} {programs / HOST}",
        count=f"{programs}/raw-records --count",
    )
    whole = f"{mount}; mount -t tmpfs none /dev/shm; {script}"
    done = subprocess.run([*start, whole], env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and re.fullmatch(NAMES_THE_LOGS, done.stderr), done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("options", "before"),
    [("ro", ":"), ("size=4k", 'head -c 4096 /dev/zero >"$GPUTAP_OUT/full"')],
    ids=["read-only", "full"],
)
def test_an_output_directory_with_no_room(runner, options, before):
    script = before + '; {host} plain 20; ls "$GPUTAP_OUT" /dev/shm | grep gputap[.-] || :'
    assert in_own_mounts(runner, options, script) == plain_output(20)


@pytest.mark.parametrize("steps", [10_000, pytest.param(80_000, marks=pytest.mark.once)])
def test_a_disk_that_fills_loses_only_what_is_counted(runner, steps):
    """The ring is then in /dev/shm, and stays there for the reader. The longer run overfills it."""
    quick = "GPUTAP_SIM_TRUTH= GPUTAP_SIM_CALL_NS=0 GPUTAP_SIM_LATENCY_NS=0"
    script = f'{quick} {{host}} plain {steps}; {{count}} "$GPUTAP_OUT"/*.gputap'
    output = in_own_mounts(runner, "size=8k", script)
    assert output.startswith(plain_output(steps))
    found = counts_of(output.removeprefix(plain_output(steps)))
    calls = sum(found[kind][0] for kind in (R.RECORD_LAUNCH, R.RECORD_COPY, R.RECORD_SYNC))
    assert calls <= 4 * steps <= calls + found[R.RECORD_LOSS][1]
    assert (calls == 4 * steps) == (steps == 10_000)


def test_a_directory_that_may_not_be_written_to(runner):
    """This needs no namespace. Root gives up its right to ignore the mode."""
    runner.out.mkdir(mode=0o555)
    prctl = ctypes.CDLL(None).prctl
    done = runner.start(
        HOST, "plain", 20, before=lambda: prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0)
    )
    assert (done.returncode, done.stdout) == (0, plain_output(20))
    assert re.fullmatch(NAMES_THE_LOGS, done.stderr) and not list(runner.out.iterdir())


def test_bad_settings_do_not_hide_that_nothing_is_recorded(runner):
    runner.out.write_text("a file")
    done = runner.start(HOST, "plain", 20, GPUTAP_SITES="name", GPUTAP_CLOCK="monotonik")
    assert (done.returncode, done.stdout) == (0, plain_output(20))
    for text in ("GPUTAP_SITES=name", "GPUTAP_CLOCK=monotonik", "recording nothing"):
        assert done.stderr.count(text) == 1


@pytest.mark.parametrize("limit", [0, 4096, 1 << 20])
def test_a_limit_on_the_size_of_files(runner, limit):
    """Going past it raises a signal that would end the host."""
    done = runner.start(
        HOST, "plain", 5000, GPUTAP_SIM_TRUTH="",
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )  # fmt: skip
    assert (done.returncode, done.stdout) == (0, plain_output(5000))
    assert re.fullmatch(ONE_COMPLAINT, done.stderr)
    assert done.stderr or len(runner.log().of(R.RECORD_LAUNCH)) == 5000


def test_a_complaint_that_nobody_reads_raises_no_signal(runner):
    def break_stderr():
        reading, writing = os.pipe()
        os.dup2(writing, 2)
        os.close(reading)

    done = runner.start(HOST, "plain", 20, before=break_stderr, GPUTAP_OUT="/dev/null/logs")
    assert (done.returncode, done.stdout) == (0, plain_output(20))


@pytest.mark.parametrize("link", ["ln -s victim", "ln -s nowhere", "ln logs/victim"])
def test_links_planted_at_the_names_of_the_log_and_the_ring_are_left_alone(runner, link):
    """test-rotation.c plants them at the names of parts and of their drafts."""
    runner.out.mkdir()
    (runner.out / "victim").write_text("mine")
    env = runner.environment()
    name = f"logs/{os.uname().nodename}.$$.gputap"
    program = f"env LD_PRELOAD={env.pop('LD_PRELOAD')} {runner.build}/tests/shim/{HOST} plain 5"
    for names in (f"{name}.ring", f"{name} {name}.ring"):
        script = f"for name in {names}; do {link} $name; done; exec {program}"
        output = subprocess.check_output(["sh", "-ec", script], env=env, cwd=runner.directory)
        assert output.decode() == plain_output(5)
    logs = [p for p in runner.out.glob("*.gputap") if p.exists() and p.read_bytes() != b"mine"]
    assert [runner.counts(path)[R.RECORD_LAUNCH][0] for path in logs] == [5, 5]
    assert len(list(runner.out.iterdir())) == 1 + 3 + 2
    assert (runner.out / "victim").read_text() == "mine"


def unpacked(data):
    """The bytes of a file, and the content of each zstd frame in it."""
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_findFrameCompressedSize.restype = zstd.ZSTD_decompress.restype = ctypes.c_ssize_t
    content = ctypes.create_string_buffer(1 << 22)
    yield data
    for found in re.finditer(re.escape(ZSTD_MAGIC), data):
        rest = data[found.start() :]
        size = zstd.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
        size = zstd.ZSTD_decompress(content, ctypes.c_size_t(len(content)), rest,
                                    ctypes.c_size_t(max(size, 0)))  # fmt: skip
        yield content[: max(size, 0)]


@pytest.mark.parametrize("ending", ["exit", "kill"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"GPUTAP_DETAIL": "all"},
        {"GPUTAP_DETAIL": "all", "GPUTAP_CUPTI": "", "GPUTAP_MAX_SIZE": "1M"}
        | {"GPUTAP_DELAY": "1ms", "GPUTAP_DURATION": "1h", "GPUTAP_MARK_BUDGET": "100%"},
    ],
    ids=["default", "marks", "everything"],
)
def test_secrets_reach_no_file(runner, options, ending):
    """The text is in the arguments, the environment and the payloads. The number is in the payloads
    and the kernels' scalars, and its lower half in 32-bit ones and the values of memsets."""
    text = "hunter2!"
    status = -signal.SIGKILL if ending == "kill" else 0
    runner.run(HOST, "secrets", 50, text, ending, API_KEY=text, status=status, **options)
    files = {path.suffix: path.read_bytes() for path in runner.out.iterdir()}
    assert (".ring" in files) == (ending == "kill")
    contents = [content for data in files.values() for content in unpacked(data)]
    assert any(b"cuLaunchKernel" in content for content in contents), "names can be found"
    for secret in (text.encode(), struct.pack("<I", SECRET & 0xFFFFFFFF)):
        assert not any(secret in content for content in contents)

    log = runner.log()
    assert len(log.of(R.RECORD_LAUNCH)) > 100 and log.of(R.RECORD_GRAPH)
    numbers = {n for r in log.records for n in (*r.fields, *r.pointers, r.serial, r.value)}
    assert not any((number ^ SECRET) & 0xFFFFFFFF == 0 for number in numbers)


@pytest.mark.parametrize("kills", [10, pytest.param(1000, marks=pytest.mark.long)])
def test_kills_at_random_moments_lose_no_returned_launch(runner, kills):
    """The ring has room for all of the launches, however little time its writer gets."""
    tally = runner.directory / "returned"
    argv = [runner.build / "tests/shim" / HOST, "until-killed", "100000", tally]
    env = runner.environment(GPUTAP_SIM_TRUTH="", GPUTAP_SIM_CALL_NS=0)
    for round in range(kills):
        tally.write_bytes(bytes(8))
        with tally.open("r+b") as file, mmap.mmap(file.fileno(), 8) as returned:
            with subprocess.Popen(argv, env=env) as engine:
                while not any(returned[:]) and engine.poll() is None:
                    time.sleep(0.0005)
                time.sleep(random.Random(round).expovariate(1 / 0.01))
                engine.kill()
            (made,) = struct.unpack("q", returned[:])
        (path,) = runner.out.glob("*.gputap")
        found = runner.counts(path)
        assert 0 < made <= found[R.RECORD_LAUNCH][0] <= made + 1
        assert found[R.RECORD_LOSS][0] == 0
        shutil.rmtree(runner.out)
