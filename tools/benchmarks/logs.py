"""Logs of the sample engine on the simulated GPU, in shapes that the seed chooses."""

import dataclasses
import subprocess
from pathlib import Path

from support import host, truth

from benchmarks.bench import Bench

RECORD_LAUNCH, RECORD_LAST_CALL, RECORD_LOSS = 16, 47, 64
RANKS = 4
DETAILED = "streamed weights, all timed"
KINDS: dict[str, tuple[object, ...]] = {
    "eager": (),
    "graphs": ("--graphs",),
    "streamed weights": ("--offload", 4),
    DETAILED: ("--offload", 4),
    "launch storm": ("--storm", 3000),
    f"{RANKS} ranks": ("--threads", RANKS, "--ranks"),
}


@dataclasses.dataclass
class Census:
    counts: dict[int, int]  # by type of record
    lost: int

    @property
    def records(self) -> int:
        return sum(self.counts.values())

    @property
    def calls(self) -> int:
        return sum(self.counts[kind] for kind in range(RECORD_LAUNCH, RECORD_LAST_CALL + 1))


def census(bench: Bench, directory: Path) -> Census:
    (log,) = directory.glob("*.gputap")
    output = subprocess.check_output([bench.build / "tests/shim/raw-records", "--count", log])
    rows = [[int(word) for word in line.split()] for line in output.splitlines()]
    return Census({kind: count for kind, count, _ in rows}, rows[RECORD_LOSS][2])


def engine_command(bench: Bench, kind: str, requests: int) -> list[str]:
    dice = bench.dice(kind)
    argv = (
        *(bench.build / "tests/engine/engine-cuda", *KINDS[kind], "--requests", requests),
        *("--layers", dice.randint(6, 14), "--hidden", 64 * dice.randint(6, 12)),
        *("--ffn", 64 * dice.randint(16, 32), "--vocab", dice.randint(2000, 8000)),
        *("--prompt", dice.randint(20, 500)),
        *("--generate", dice.randint(10, 20) * (10 if kind == "graphs" else 1)),
    )
    return list(map(str, argv))


def engine_environment(bench: Bench, logs: Path | None) -> dict[str, str]:
    """The simulator skips its waits. With no `logs`, the shim is left to `gputap run`."""
    settings = {"GPUTAP_SIM_CALL_NS": 400, "GPUTAP_SIM_DEVICES": RANKS, "GPUTAP_CLOCK": "monotonic"}
    env: dict[str, str] = host.simulated(bench.build, logs, **settings, **truth.UNMOVED_WEIGHTS)
    clock = bench.build / "tests/sim/libsimclock.so"
    return env | {"LD_PRELOAD": host.preload(bench.build, clock, shim=logs is not None)}


def recorded(bench: Bench, kind: str, requests: int) -> Path:
    def record(logs: Path) -> None:
        argv = engine_command(bench, kind, requests)
        detail = {"GPUTAP_DETAIL": "all" if kind == DETAILED else "default"}
        subprocess.check_output(argv, env=engine_environment(bench, logs) | detail)

    return bench.input(f"{kind.replace(',', '').replace(' ', '-')}-{requests}", record)


def requests_for(bench: Bench, kind: str, records: float) -> int:
    """How many requests make about so many records. A run's first ones have more marks, so the
    guess is made twice."""
    requests = 100
    for _ in range(2):
        probe = min(max(requests // 20, 2), 1000)
        few, more = (census(bench, recorded(bench, kind, n)).records for n in (probe, 2 * probe))
        requests = round(records * bench.scale * probe / (more - few))
    return requests
