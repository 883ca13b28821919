"""Beside gzip, HolisticTraceAnalysis and nsys-ai, where they do the same job."""

import dataclasses
from pathlib import Path

from support import host, hta

from benchmarks import made_traces, real_traces
from benchmarks.bench import Bench, Cost
from benchmarks.results import Table

NSYS_AI_PYTHON: Path = host.CACHE.resolve() / "nsys-ai/bin/python"
# Its DuckDB is given the SQLite extension, and downloads none. It keeps a cache beside a trace, so
# each run has a copy of its own.
NSYS_AI_PROGRAM = """
import pathlib, shutil, sys
import duckdb, duckdb_extension_sqlite_scanner as scanner
from nsys_ai.cli.app import main

(extension,) = pathlib.Path(scanner.__path__[0]).rglob("*.duckdb_extension")

def connect(connect=duckdb.connect):
    connection = connect(config={"autoinstall_known_extensions": False})
    connection.load_extension(str(extension))
    return connection

duckdb.connect = connect
if len(sys.argv) > 1:
    shutil.copy(sys.argv.pop(1), "TRACE.sqlite")
    main()
"""
NSYS_AI_JOBS = {
    "report": "summary TRACE.sqlite",
    "diff TRACE": "diff --no-ai TRACE.sqlite TRACE.sqlite",
    "export -f perfetto -o FILE": "export --gpu 0 --trim 0 1000000 -o . TRACE.sqlite",
}


def less_start(cost: Cost, start: Cost) -> Cost:
    """Starting Python and importing are no part of the work that is compared."""
    return dataclasses.replace(
        cost, wall_s=cost.wall_s - start.wall_s, cpu_s=cost.cpu_s - start.cpu_s
    )


def add(table: Table, trace: str, command: str, ours: Cost, peer: str, theirs: Cost) -> None:
    table.add(
        *(trace, f"`{command}`", ours.wall_s, ours.cpu_s, round(ours.peak_mib)),
        *(peer, theirs.wall_s, theirs.cpu_s, round(theirs.peak_mib)),
        *(theirs.wall_s / ours.wall_s, theirs.cpu_s / ours.cpu_s),
    )


def traces(bench: Bench, name: str, real: Path) -> dict[str, Path]:
    operations = round(bench.scale * made_traces.OPERATIONS)
    made = {f"{name}, made up": made_traces.written(bench, name, operations)}
    return ({f"{name}, real": real} if real.exists() else {}) | made


def measure_pytorch(bench: Bench, table: Table) -> None:
    results, has_hta = bench.results, hta.PYTHON.exists()
    start = bench.cost(*hta.command(), env=hta.ENVIRONMENT) if has_hta else None
    if not real_traces.PYTORCH.exists():
        results.skip("`report` on a real PyTorch trace", real_traces.ABSENT)
    if not has_hta:
        results.skip("Against HolisticTraceAnalysis", "run `tools/fetch-hta`")
    for name, path in traces(bench, "PyTorch, gzipped", real_traces.PYTORCH).items():
        ours, unzip = bench.cost(bench.gputap, "report", path), bench.cost("gzip", "-dc", path)
        add(table, name, "report", ours, "`gzip -dc`", unzip)
        if path == real_traces.PYTORCH:
            results.at_most(f"{name}: times `gzip -dc`", ours.wall_s / unzip.wall_s, 1.75)
            results.at_most(f"{name}: MiB", ours.peak_mib, 50)
        if start:
            theirs = less_start(bench.cost(*hta.command(path), env=hta.ENVIRONMENT), start)
            add(table, name, "report", ours, "HolisticTraceAnalysis", theirs)
            what = f"{name}: times as fast as HolisticTraceAnalysis"
            results.at_least(what, theirs.wall_s / ours.wall_s, 10)


def measure_nsys(bench: Bench, table: Table) -> None:
    if not NSYS_AI_PYTHON.exists():
        bench.results.skip("Against nsys-ai", "run `tools/fetch-nsys-ai`")
        return
    nsys_ai = (NSYS_AI_PYTHON, "-c", NSYS_AI_PROGRAM)
    start = bench.cost(*nsys_ai)
    for name, path in traces(bench, "nsys SQLite", real_traces.NSYS).items():
        for command, job in NSYS_AI_JOBS.items():
            words = [path if word == "TRACE" else word for word in command.split()]
            ours = bench.cost(bench.gputap, *words, path, statuses=(0, 3))
            theirs = less_start(bench.cost(*nsys_ai, path, *job.split()), start)
            add(table, name, command, ours, f"`nsys-ai {job.split()[0]}`", theirs)


def measure(bench: Bench) -> None:
    costs = ("Wall s", "CPU s", "MiB")
    ratios = ("Wall ratio", "CPU ratio")
    table = bench.results.table("Peers", "Trace", "Command", *costs, "Peer", *costs, *ratios)
    measure_pytorch(bench, table)
    measure_nsys(bench, table)
