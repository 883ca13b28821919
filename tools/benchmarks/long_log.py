"""A log of 100 M records, whose analysis must fit in 256 MiB."""

from benchmarks import logs
from benchmarks.bench import Bench

RECORDS = 100e6
COMMANDS = ("report", "watch --once")


def measure(bench: Bench) -> None:
    table = bench.results.table("A long log", "Command", "Records", "Wall s", "CPU s", "MiB")
    # With a margin, as the number of marks is not known beforehand.
    path = logs.recorded(bench, "eager", logs.requests_for(bench, "eager", 1.03 * RECORDS))
    records = logs.census(bench, path).records
    costs = [bench.cost(bench.gputap, *command.split(), path) for command in COMMANDS]
    for command, cost in zip(COMMANDS, costs, strict=True):
        table.add(f"`{command}`", records, cost.wall_s, cost.cpu_s, round(cost.peak_mib))
    what = f"`report`, {records / 1e6:.0f} M records"
    bench.results.at_least(f"{what}: M records/s", records / costs[0].wall_s / 1e6, 10)
    bench.results.at_most(f"{what}: MiB", costs[0].peak_mib, 256)
