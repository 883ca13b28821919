"""What every part is given, and how a program is timed."""

import dataclasses
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.results import Results

# A command is not repeated once it has had this long.
REPEAT_SECONDS = 1.5
PLAIN_ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith("GPUTAP_")}


@dataclasses.dataclass
class Cost:
    wall_s: float
    cpu_s: float  # user and system, children included
    peak_mib: float  # resident, of the largest process


@dataclasses.dataclass
class Bench:
    build: Path
    scratch: Path
    inputs: Path
    seed: int
    runs: int
    scale: float
    results: Results = dataclasses.field(default_factory=Results)

    @property
    def gputap(self) -> Path:
        return self.build / "analyzer/gputap"

    def dice(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def input(self, name: str, make: Callable[[Path], object]) -> Path:
        """A directory that `make` fills, unless it has done so before."""
        path = self.inputs / name
        if not path.exists():
            unfinished = Path(tempfile.mkdtemp(dir=self.inputs))
            make(unfinished)
            unfinished.rename(path)
        return path

    def cost(
        self,
        *argv: object,
        env: Mapping[str, str] = PLAIN_ENVIRONMENT,
        statuses: tuple[int, ...] = (0,),
    ) -> Cost:
        """The least times of several runs, and the most memory. Each has a new directory."""
        costs: list[Cost] = []
        while len(costs) < self.runs and sum(cost.wall_s for cost in costs) < REPEAT_SECONDS:
            with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
                costs.append(run_once(list(map(str, argv)), env, statuses, Path(directory)))
        return Cost(
            min(cost.wall_s for cost in costs),
            min(cost.cpu_s for cost in costs),
            max(cost.peak_mib for cost in costs),
        )


def run_once(
    argv: list[str], env: Mapping[str, str], statuses: tuple[int, ...], directory: Path
) -> Cost:
    """A child's peak memory starts at its parent's, so GNU time stands between."""
    messages = directory / "stderr"
    with messages.open("w") as stderr:
        begin = time.perf_counter()
        child = subprocess.Popen(
            ["/usr/bin/time", "-f", "\n%M", *argv],
            env=env,
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - begin
    child.returncode = os.waitstatus_to_exitcode(status)
    text = messages.read_text(errors="replace")
    if child.returncode not in statuses:
        sys.exit(f"bench: {' '.join(argv)} failed:\n{text}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, int(text.split()[-1]) / 1024)
