"""Past each limit of docs/limits.md the refusal is quick: all run under caps on memory and time."""

import contextlib
import gzip
import json
import resource
import sqlite3
import string
import struct
import subprocess

import pytest
from support import analyzer, host, tracers

pytestmark = pytest.mark.once
long = pytest.mark.long


def capped(build, *arguments, mebibytes=768):
    """The sanitizers reserve terabytes, and take several times as long."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    sanitized = host.sanitizer_runtimes(build)
    return analyzer.gputap(build, *arguments, preexec_fn=None if sanitized else cap)


def refusal(build, *arguments, **cap):
    done = capped(build, *arguments, **cap)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def write_log(build, folder, *groups):
    """tests/log/write-log.c has the notation."""
    subprocess.run([build / "tests/log/write-log", folder / "log", *map(str, groups)], check=True)
    return folder / "log"


def launch(thread=1, stream=1, kernel=1):
    return f"16 {thread} 0 0 1 {stream} 0 {kernel} 1 1 1"


NODE = "16 1 1i 0 1 1 4 1 1 1 1"


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (
            (9999, "3 1 0 0 1i", "4 1 0 0 1i 1i", "5 1 0 0 1i 1i", launch(stream="1i")),
            "256 devices",
        ),
        ((70_000, "4 1 0 0 1i 1"), "65536 contexts"),
        ((300_000, "5 1 0 0 1i 1"), "262144 streams"),
        pytest.param((140_000, launch(kernel="1i")), "131072 different kernels", marks=long),
        ((140_000, "6 1 0 0 1i"), "131072 graphs"),
        ((1, "6 1 0 0 1", 140_000, NODE), "131072 nodes"),
        pytest.param((3100, "1 1 0 0 1 =" + "c" * 60_000), "128 MiB of names", marks=long),
        pytest.param((20_000, launch(thread="1i", stream="1i")), "4096 threads", marks=long),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_process(build, tmp_path, groups, cause):
    assert f"over {cause}" in refusal(build, "report", write_log(build, tmp_path, *groups))


def test_memory_that_runs_out_is_an_error_like_another(build, tmp_path, monkeypatch):
    # As GLib does from 2.76 on. Its own allocator aborts.
    monkeypatch.setenv("G_SLICE", "always-malloc")
    if host.sanitizer_runtimes(build):
        pytest.skip("the sanitizers need more memory than the limit")
    log = write_log(build, tmp_path, 4000, launch(thread="1i", stream="1i"))
    assert "out of memory" in refusal(build, "report", log, mebibytes=192)
    before = set(tmp_path.iterdir())
    export = "export", "-f", "perfetto", "-o", tmp_path / "out"
    assert "out of memory" in refusal(build, *export, log, mebibytes=192)
    assert set(tmp_path.iterdir()) == before


def test_a_chunk_that_unpacks_to_gigabytes_is_damage(build, tmp_path):
    log = write_log(build, tmp_path, 9, launch(), 1, "65 1 0 0 0")
    run = struct.pack("<I", 128 << 13 | 2)[:3] + b"\0"
    frame = (
        b"\x28\xb5\x2f\xfd\xc4\x58" + struct.pack("<Q", 1 << 33) + run * 65536 + b"\1" + bytes(6)
    )
    header, check = b"\xf7GTc" + struct.pack("<IIIQ", 2, len(frame), 1, 10), 2166136261
    for byte in header:
        check = (check ^ byte) * 16777619 % 2**32
    log.write_bytes(log.read_bytes() + header + struct.pack("<I", check) + frame)
    assert "damaged; 1 of its chunks" in capped(build, "report", log).stdout


def test_a_newer_major_version_is_refused_by_name(build, tmp_path):
    old = (host.ROOT / "tests/fixtures/version-1.gputap").read_bytes()
    (tmp_path / "log").write_bytes(old[:8] + b"\2" + old[9:])
    assert "format version 2" in refusal(build, "report", tmp_path / "log")


def bomb(start, piece, mebibytes):
    """A gzip file may have many members."""
    block = piece * ((1 << 20) // len(piece))
    return gzip.compress(start) + gzip.compress(block) * mebibytes


HEADER = b"Start (ns),Duration (ns),Strm,Name\n"
KERNEL = b'{"cat":"kernel","ts":1,"dur":1},'
TRACES = {
    "a row of over 1 MiB": lambda: HEADER + b'1,2,7,"' + b"k\n" * 600_000,
    "over 4096 processes": lambda: (
        b"Device," + HEADER + b"".join(b"(%d),1,2,7,k\n" % n for n in range(4100))
    ),
    "has over 4096 processes": lambda: bomb(b'{"rocprofiler-sdk-tool":[', b"{},", 50),
    "nested over 64 deep": lambda: b"[" * 100,
    "a JSON value of over 8 MiB": lambda: bomb(b'[{"name": "', b"x", 1024),
    "unpacks to over 512 times": lambda: bomb(b"SQLite format 3\0", b"\0", 1024),
    "more rows or events than bytes": lambda: bomb(b"[", KERNEL, 200),
    "has more rows": lambda: bomb(HEADER, b"1,2,7,kernel\n", 60),
}


@pytest.mark.parametrize("cause", TRACES)
def test_a_trace(build, tmp_path, cause):
    (tmp_path / "trace").write_bytes(TRACES[cause]())
    assert cause in refusal(build, "report", tmp_path / "trace")


@long
def test_ranges_that_all_cross_take_no_longer_than_others(build, tmp_path):
    events = [
        {"cat": "user_annotation", "name": "r", "ts": n, "dur": 10**6} for n in range(150_000)
    ]
    (tmp_path / "trace").write_text(json.dumps([tracers.span("kernel", "k", 1, 2), *events]))
    assert capped(build, "report", tmp_path / "trace").returncode == 0


def test_a_name_that_demangles_to_terabytes(build, tmp_path):
    name = "_Z1f1aIiiE" + "".join(f"S_IS{n}_S{n}_E" for n in string.digits + string.ascii_uppercase)
    (tmp_path / "trace").write_text(json.dumps([tracers.span("kernel", name, 1, 2)]))
    assert name in capped(build, "kernels", "--format", "json", tmp_path / "trace").stdout


KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {})"


def database(folder, script):
    with contextlib.closing(sqlite3.connect(folder / "trace")) as db:
        db.executescript(f"PRAGMA page_size = 512; PRAGMA synchronous = OFF; {script}")
    return folder / "trace"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            f"""CREATE TABLE StringIds (id, value);
            CREATE VIEW {KERNELS} AS {COUNT.format("")} SELECT i AS start, i AS end FROM n""",
            "no GPU work",
        ),
        (
            """CREATE TABLE StringIds (id INTEGER PRIMARY KEY); INSERT INTO StringIds VALUES (1);
            ALTER TABLE StringIds ADD value AS (hex(zeroblob(400000000)))""",
            "a computed column",
        ),
        (
            "CREATE TABLE StringIds AS SELECT 1 AS id, zeroblob(9000000) AS value",
            "value of over 8 MiB",
        ),
        (
            f"""CREATE TABLE StringIds (a, id, value, PRIMARY KEY (a, id));
            {COUNT.format("LIMIT 20000")} INSERT INTO StringIds SELECT i, i, '' FROM n;
            CREATE TABLE {KERNELS} AS SELECT 1 AS start, 2 AS end, -id AS shortName
            FROM StringIds""",
            "more rows",
        ),
    ],
    ids=["endless view", "computed column", "huge row", "useless key"],
)
def test_a_database(build, tmp_path, script, cause):
    assert cause in refusal(build, "report", database(tmp_path, script))


def test_a_database_whose_pages_make_a_table_endless(build, tmp_path):
    """Each of six pages has the next for all of its 41 children."""
    path = database(
        tmp_path,
        f"""CREATE TABLE StringIds (id, value);
        CREATE TABLE {KERNELS} AS SELECT 1 AS start, 2 AS end""",
    )
    data = path.read_bytes()
    pages = [data[:28] + struct.pack(">I", 9) + data[32:1024]]
    for child in range(4, 10):
        head = struct.pack(">BHHHBI40H", 5, 0, 40, 312, 0, child, *range(312, 512, 5))
        pages.append(head.ljust(312, b"\0") + struct.pack(">IB", child, 1) * 40)
    path.write_bytes(b"".join([*pages, data[1024:]]))
    assert "more rows" in refusal(build, "report", path)


@pytest.fixture(scope="module")
def log(build, tmp_path_factory):
    return write_log(build, tmp_path_factory.mktemp("small"), 9, launch(), 1, "65 1 0 0 0")


@pytest.mark.parametrize("arguments", [("diff", "--budget"), ("report", "--kernel-names")])
def test_a_text_that_never_ends(build, log, arguments):
    assert "1 MiB of text at most" in refusal(build, *arguments, "/dev/zero", log)


def test_a_budget_of_many_lines(build, log, tmp_path):
    (tmp_path / "budget").write_text("#\n" * 10_000 + "gpu.span > 1s")
    assert "over 10000 lines" in refusal(build, "diff", "--budget", tmp_path / "budget", log)


@pytest.mark.parametrize("value", [b"[" * 40, b"[" + b"1," * 1_100_000], ids=["deep", "wide"])
def test_a_saved_report(build, log, tmp_path, value):
    text = capped(build, "report", "--format", "json", log).stdout.encode()
    (tmp_path / "report").write_bytes(text.rstrip()[:-1] + b', "more": ' + value)
    assert "limit" in refusal(build, "diff", tmp_path / "report", log)


def gguf(tensors, settings, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, settings) + rest


def lists(count):
    setting = struct.Struct("<Q4sIIQ4096x")
    return b"".join(setting.pack(4, b"%04d" % n, 9, 0, 4096) for n in range(count))


def framed(header):
    return struct.pack("<Q", len(header)) + header


MODELS = {
    "2000001 tensors": ("model.safetensors", lambda: gguf(2_000_001, 0)),
    "100001 settings": ("model.safetensors", lambda: gguf(0, 100_001)),
    "over 2000000 values": ("model.safetensors", lambda: gguf(0, 600, lists(600))),
    "have over 2000000 values": ("config.json", lambda: b'{"a": [' + b"1," * 2_100_000),
    "nested over 32 deep": ("config.json", lambda: b'{"a": ' + b"[" * 40),
    "not valid": ("config.json", lambda: b"\xef\xbb\xbf" * 300_000),
}


@pytest.mark.parametrize("cause", MODELS)
def test_a_model(build, log, tmp_path, cause):
    name, content = MODELS[cause]
    (tmp_path / "model.safetensors").write_bytes(framed(b"{}"))
    (tmp_path / name).write_bytes(content())
    assert cause in refusal(build, "report", "--model", tmp_path, log)


def test_a_models_json_of_gigabytes(build, log, tmp_path):
    with (tmp_path / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", 1 << 27) + b"{")
        file.truncate(8 + (1 << 27))
    assert "bytes of JSON" in refusal(build, "report", "--model", tmp_path, log)
