"""Every verb and output format, on logs."""

from benchmarks import logs
from benchmarks.bench import Bench
from benchmarks.growth import FACTOR, Growth

RECORDS = 3e6
# Those that record, which the simulator makes slow, get a smaller engine.
RECORDED_RECORDS = 1e6
TABLE_FORMATS = ("text", "json", "csv", "markdown")
# A comparison may come out any way.
VERDICTS = (0, 1, 3)

# Each goes with the kinds of log that give it the most to do.
COMMANDS = [
    *(("report", kind) for kind in logs.KINDS),
    *((f"report -f {name}", "graphs") for name in (*TABLE_FORMATS[1:], "html", "prometheus")),
    ("report -f html", "eager"),
    *((f"steps -f {name}", "graphs") for name in TABLE_FORMATS),
    ("steps --by request", "graphs"),
    ("kernels", "eager"),
    ("waits", "streamed weights"),
    *((f"waits --by stall -f {name}", logs.DETAILED) for name in TABLE_FORMATS),
    ("diff LOG", "eager"),
    ("diff LOG", "graphs"),
    ("watch --once", "eager"),
    ("watch --once", "graphs"),
    *(
        (f"export -f {to}", kind)
        for to in ("perfetto -o -", "sqlite -o FILE")
        for kind in ("eager", "graphs")
    ),
    ("export -f perfetto -o FILE.gz", "eager"),
    ("export -f gputap -o FILE", "eager"),
    ("dump", "eager"),
    ("dump -f json", "eager"),
]


def lengths(bench: Bench, kind: str, records: float) -> tuple[int, int]:
    requests = max(logs.requests_for(bench, kind, records) // FACTOR, 1)
    return requests, requests * FACTOR


def measure_reading(bench: Bench, growth: Growth) -> None:
    paths = {
        kind: [logs.recorded(bench, kind, requests) for requests in lengths(bench, kind, RECORDS)]
        for kind in logs.KINDS
    }
    counts = {kind: [logs.census(bench, path).records for path in paths[kind]] for kind in paths}
    for command, kind in COMMANDS:
        costs = []
        for path in paths[kind]:
            words = [path if word == "LOG" else word for word in command.split()]
            costs.append(bench.cost(bench.gputap, *words, path, statuses=VERDICTS))
        growth.add(command, kind, counts[kind], costs)
        if command == "report":
            rate = counts[kind][1] / costs[1].wall_s / 1e6
            bench.results.at_least(f"`report`, {kind}: M records/s", rate, 10)


def measure_recording(bench: Bench, growth: Growth) -> None:
    """Most of this is the simulated engine, which is therefore timed alone too."""
    env = logs.engine_environment(bench, None)
    sizes = lengths(bench, "eager", RECORDED_RECORDS)
    counts = [logs.census(bench, logs.recorded(bench, "eager", size)).records for size in sizes]
    engines = [logs.engine_command(bench, "eager", size) for size in sizes]
    for name, times, commands in (
        ("ENGINE", 1, engines),
        ("run -- ENGINE", 1, [[bench.gputap, "run", "--", *engine] for engine in engines]),
        ("ab -n 1", 2, [[bench.gputap, "ab", "-n", 1, "--", *e, "--", *e] for e in engines]),
    ):
        costs = [bench.cost(*argv, env=env, statuses=VERDICTS) for argv in commands]
        growth.add(name, "eager", [times * count for count in counts], costs)


def measure_start(bench: Bench) -> None:
    table = bench.results.table("Short commands", "Command", "Wall s", "CPU s", "MiB")
    env = logs.engine_environment(bench, None)
    for name, argv in (
        ("`--version`", ["--version"]),
        ("`doctor`, on the simulator", ["doctor"]),
        ("`report` on two requests", ["report", logs.recorded(bench, "eager", 2)]),
    ):
        cost = bench.cost(bench.gputap, *argv, env=env | {"LD_PRELOAD": ""})
        table.add(name, cost.wall_s, cost.cpu_s, round(cost.peak_mib))


def measure(bench: Bench) -> None:
    growth = Growth(bench, "Verbs", "records")
    measure_reading(bench, growth)
    measure_recording(bench, growth)
    growth.judge()
    measure_start(bench)
