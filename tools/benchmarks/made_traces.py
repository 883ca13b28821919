"""A run of an engine that the seed makes up, as each profiler would have written it."""

import contextlib
import gzip
import random
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from support import tracers

from benchmarks.bench import Bench

OPERATIONS = 150_000
KINDS = (
    "rms_norm",
    "gemm",
    "rotary",
    "attention",
    "gemm",
    "add",
    "rms_norm",
    "gemm",
    "silu",
    "gemm",
)


def make_run(dice: random.Random, operations: int) -> Any:
    """Requests of one prompt each, and eager steps. It stops within a step, as a trace may."""
    layer = [
        (f"void engine::{kind}_kernel<half, {32 << dice.randrange(4)}>(half*, const half*, int)",
         dice.randint(2000, 60000))
        for kind in KINDS
    ]  # fmt: skip
    kernels = [("embed", 3000), *layer * dice.randint(12, 32), ("head", 90000), ("argmax", 5000)]
    run = tracers.Run([], [])
    host_ns = device_ns = dice.randrange(10**12, 10**14)

    def call(name: str, work: str = "", length_ns: int = 0, size: int = 0) -> None:
        nonlocal host_ns, device_ns
        begin, ops = host_ns + dice.randint(500, 3000), []
        host_ns = begin + dice.randint(2000, 4000)
        if work:
            start = max(device_ns + dice.randint(600, 1200), host_ns)
            device_ns = start + round(length_ns * dice.uniform(0.97, 1.03))
            ops.append(tracers.Op(work, start, device_ns, size))
        else:
            host_ns = max(host_ns, device_ns + 1000)
        run.calls.append(tracers.Call(name, begin, host_ns, len(run.calls) + 1, ops))

    steps = 0
    while steps * (len(kernels) + 2) < operations:
        for tokens in (dice.randint(20, 500), *[1] * dice.randint(10, 30)):
            begin = host_ns
            call("MemcpyAsync", "upload", 1500, 4 * tokens)
            for name, length_ns in kernels:
                call("LaunchKernel", name, length_ns * (1 + tokens // 50), tokens)
            call("MemcpyAsync", "read_back", 1500, 4)
            call("StreamSynchronize")
            run.ranges.append(("forward", begin, host_ns))
            steps += 1
    del run.calls[operations + operations // (len(kernels) + 2) :]
    run.ranges = [span for span in run.ranges if span[2] <= run.calls[-1].end]
    return run


def write_kineto(path: Path, run: Any) -> None:
    """With times as numbers and a rank, which HolisticTraceAnalysis needs."""
    tracers.write_kineto(path, run, schemaVersion=1, distributedInfo={"rank": 0})
    text = re.sub(rb'("ts": |"dur": )"([^"]*)"', rb"\1\2", path.read_bytes())
    path.write_bytes(gzip.compress(text, compresslevel=6) if path.suffix == ".gz" else text)


def write_nsys_sqlite(path: Path, run: Any) -> None:
    """With the columns' types and the kernels' short names, which nsys-ai needs."""
    tables = tracers.nsys_tables(run)
    for kernel in tables["CUPTI_ACTIVITY_KIND_KERNEL"]:
        kernel["shortName"] = kernel["demangledName"]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        for table, rows in tables.items():
            columns = [
                f"[{key}] {'TEXT' if isinstance(value, str) else 'INTEGER'}"
                + " PRIMARY KEY" * (key == "id")
                for key, value in rows[0].items()
            ]
            db.execute(f"CREATE TABLE {table} ({','.join(columns)})")
            marks = ",".join(f":{key}" for key in rows[0])
            db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)


FORMATS: dict[str, tuple[str, Callable[[Path, Any], object]]] = {
    "PyTorch": ("trace.json", write_kineto),
    "PyTorch, gzipped": ("trace.json.gz", write_kineto),
    "nsys SQLite": ("trace.sqlite", write_nsys_sqlite),
    "nsys CSV": ("trace.csv", tracers.write_nsys_csv),
    "rocprofv3 CSV": ("rocprof", tracers.write_rocprof_csv),
    "rocprofv3 JSON": ("results.json", tracers.write_rocprof_json),
    "rpd": ("trace.rpd", tracers.write_rpd),
}


def written(bench: Bench, name: str, operations: int) -> Path:
    file_name, write = FORMATS[name]

    def make(directory: Path) -> None:
        write(directory / file_name, make_run(bench.dice("trace"), operations))

    return bench.input(f"{file_name}-{operations}", make) / file_name
