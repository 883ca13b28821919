"""A table of commands, each timed on an input and on one that is ten times as large."""

from benchmarks.bench import Bench, Cost

FACTOR = 10
# What "about ten times as long" allows.
MOST_RATIO = 12


class Growth:
    def __init__(self, bench: Bench, title: str, unit: str) -> None:
        self.results, self.title = bench.results, title
        self.ratios: list[tuple[float, str]] = []
        self.table = bench.results.table(
            title,
            *("Command", "Input", unit.capitalize(), "Wall s", "CPU s", f"M {unit}/s", "MiB"),
            *("A tenth: wall s", "CPU s", "MiB", "CPU ratio"),
        )

    def add(self, command: str, name: str, counts: list[int], costs: list[Cost]) -> None:
        """The small input comes first. The ratio is put right where the two are not as 1 to 10."""
        small, large = costs
        ratio = large.cpu_s / small.cpu_s * FACTOR * counts[0] / counts[1]
        self.ratios.append((ratio, f"`{command}`, {name}"))
        self.table.add(
            *(f"`{command}`", name, counts[1], large.wall_s, large.cpu_s),
            *(counts[1] / large.wall_s / 1e6, round(large.peak_mib)),
            *(small.wall_s, small.cpu_s, round(small.peak_mib), ratio),
        )

    def judge(self) -> None:
        ratio, worst = max(self.ratios)
        what = f"{self.title}: CPU time at ten times the input, at worst ({worst})"
        self.results.at_most(what, ratio, MOST_RATIO)
