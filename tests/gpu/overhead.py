"""How much the shim slows decoding, beside a second run without it and beside torch.profiler.

A process keeps a speed of its own for life, so a sample is a fresh process for each arm, never a
further request to the same one. Within a sample the arms take turns in random order. The shim saves
up marks while a program idles, so the first request after a pause is measured apart.
"""

import collections
import contextlib
import random
import statistics
import time

from support import truth

from gpu import workload
from gpu.intervals import Interval
from gpu.session import Failure

TARGETS = {"graphs": 0.0025, "eager": 0.005}
MOST_SAMPLES = 30
TURNS = 2

# The requests of one turn: the mode of each, and the figure that it counts in.
MEASURED = [("graphs", "graphs")] * 3 + [("eager", "eager")]
TURN = [("graphs", "graphs after a pause")] + [("graphs", None)] * 6 + MEASURED


class Sample:
    """Seconds a token, by figure and arm."""

    def __init__(self):
        self.times = collections.defaultdict(lambda: collections.defaultdict(list))
        self.checksums = {}

    def add(self, arm, mode, figure, account):
        if self.checksums.setdefault(mode, account["checksum"]) != account["checksum"]:
            raise Failure(f"the output of the {arm} arm differs")
        if figure:
            rate = truth.Device(account).host_metrics()["decode.tokens_per_s"]
            self.times[figure][arm].append(1 / rate)

    def mean(self, figure):
        return {arm: statistics.fmean(times) for arm, times in self.times[figure].items()}


def in_random_order(arms):
    return random.sample(list(arms), len(arms))


def require_log(directory):
    if not any(directory.glob("*.gputap")):
        raise Failure("the shim wrote no log, so its cost was not measured")


def engine_sample(session, mode):
    arguments = "--layers 16 --generate 300 --pause-ms 0 --bandwidth 1500"
    arguments += " --graphs" if mode == "graphs" else ""
    load = workload.engine(mode, "tests/engine/engine-cuda", arguments)
    workload.shorten(session, [load])
    sample = Sample()
    for arm in in_random_order(["plain", "control", "shim"]):
        run = workload.Run(session, load, arm, shim=arm == "shim")
        account = run.finish().account
        if arm == "shim":
            require_log(run.logs)
        for request, figure in ((0, f"{mode} after a pause"), (2, mode)):
            steps = [step for step in account["steps"] if step["request"] == request]
            sample.add(arm, mode, figure, account | {"steps": steps})
    return sample


def start_servers(session, stack, directory):
    [load] = workload.shorten(session, [workload.transformers("", "--serve --generate 48")])
    servers = {}
    for arm in in_random_order(["plain", "control", "shim", "profiler"]):
        argv = load.argv(session) + (["--profile"] if arm == "profiler" else [])
        env = session.environment(directory / "logs" if arm == "shim" else None, on_cpu=True)
        servers[arm] = stack.enter_context(session.start(argv, env, directory))
    for server in servers.values():
        server.read_line()
    return servers


def transformers_sample(session):
    """Serves both modes, since starting takes longer than measuring."""
    directory, sample = session.new_directory("arms"), Sample()
    with contextlib.ExitStack() as stack:
        servers = start_servers(session, stack, directory)
        for _ in range(TURNS):
            for arm in in_random_order(servers):
                for mode, figure in MEASURED if arm == "profiler" else TURN:
                    [own] = truth.load(servers[arm].ask(mode))
                    sample.add(arm, mode, figure, own.account)
        servers["shim"].finish()
    if not session.is_rehearsal:
        require_log(directory / "logs")
    return sample


def judge(session, figure, samples):
    """Each sample has every arm's time for a token."""
    slowdowns = {arm: [s[arm] / s["plain"] - 1 for s in samples] for arm in samples[0]}
    control, shim = Interval.of(slowdowns["control"]), Interval.of(slowdowns["shim"])
    is_fair = control.low is not None and control.low <= 0 <= control.high
    summary = f"{shim.text('+.3%')} in {len(samples)} pairs, A/A control {control.text('+.3%')}"
    details = {"shim": shim._asdict(), "control": control._asdict(), "seconds_per_token": samples}
    if figure not in TARGETS:
        return session.record(figure, "measured", summary, **details)

    holds = shim.is_at_most(TARGETS[figure]) if is_fair else None
    session.judge(
        f"{figure}, at most {TARGETS[figure]:.2%}", holds, summary, is_timed=True, **details
    )
    if "profiler" in slowdowns:
        pairs = zip(slowdowns["shim"], slowdowns["profiler"], strict=True)
        excess = Interval.of([ours - theirs / 10 for ours, theirs in pairs])
        theirs = Interval.of(slowdowns["profiler"]).text("+.1%")
        summary = f"it costs {theirs}; the shim's excess over a tenth is {excess.text('+.3%')}"
        holds = excess.is_at_most(0) if is_fair else None
        session.judge(f"{figure}, a tenth of torch.profiler", holds, summary, is_timed=True)


def measure(session, seconds, take_sample, *arguments):
    """Takes samples while another is likely to fit. One that breaks leaves the others good."""
    samples, deadline, longest_s = [], time.monotonic() + seconds, 0
    with session.attempt("sample"):
        while len(samples) < (2 if session.is_rehearsal else MOST_SAMPLES):
            begin = time.monotonic()
            if samples and begin + 1.2 * longest_s > deadline:
                break
            samples.append(take_sample(session, *arguments))
            longest_s = max(longest_s, time.monotonic() - begin)
    for figure in sorted(samples[0].times) if samples else ():
        judge(session, figure, [sample.mean(figure) for sample in samples])


def run(session):
    share_s = session.left_s() / 7
    for mode in TARGETS:
        with session.case("sample engine"):
            measure(session, share_s, engine_sample, mode)
    with session.case("transformers 1B"):
        measure(session, session.left_s(), transformers_sample)
