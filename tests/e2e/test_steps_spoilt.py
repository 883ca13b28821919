"""Real traces, spoilt at random. The finder may know less of them, but nothing that is wrong."""

import dataclasses
import functools
import gzip
import json
import random
import sqlite3

import pytest
from support import analyzer
from support.tracers import real

CALLS = {"cuda_runtime", "cuda_driver"}
WORK = {"kernel", "gpu_memcpy", "gpu_memset"}
KEPT = {"correlation", "stream", "device", "grid", "block", "bytes", "size", "kind"}
DIRECTIONS = {1: "HtoD", 2: "DtoH", 3: "DtoD"}
TRUTHS = {
    "vllm_gb10_qwen35-27b_10decode": [("decode", 4)] * 10,
    "vllm_rtx3090": [("prefill", 12), ("mixed", 12), *[("decode", 4)] * 14, ("decode", 2)],
    "vllm_amd_fp8_22steps": [("prefill", 8192)] * 2 + [("decode", 4)] * 20,
    "vllm_amd_1decode_fullgraph": [("decode", 32)],
    "vllm_amd_1mixed_piecewise": [("mixed", 8192)],
    "vllm_b200_tp8_1prefill_eager": [("prefill", 888)],
    "sglang_mi300x_qwen3-8b_1decode": [("decode", 32)],
    "sglang_mi300x_qwen3-8b_1prefill": [("prefill", 15360)],
    "hf_h100_qwen15-05b_1forward": [("prefill", 16 * 559)],
    "neg_cudagraph_train_loop": [],
    "neg_h100_bert": [],
    "neg_hta_alexnet": [],
}


@dataclasses.dataclass
class Event:
    cat: str
    name: str
    ts: float
    dur: float
    tid: int
    args: dict
    called: float = 0  # when its call began


def kineto_events(path):
    for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]:
        if event.get("cat") in CALLS | WORK:
            args = {key: value for key, value in event["args"].items() if key in KEPT}
            yield Event(*(event[key] for key in ("cat", "name", "ts", "dur", "tid")), args)


def rpd_events(path):
    database = sqlite3.connect(":memory:")
    database.deserialize(gzip.decompress(path.read_bytes()))
    for serial, name, tid, start, end in database.execute("""
        SELECT a.id, string, tid, start, end FROM rocpd_api a
        JOIN rocpd_string s ON s.id = apiName_id WHERE string LIKE 'hip%'"""):
        args = {"correlation": serial}
        yield Event("cuda_runtime", name, start / 1e3, (end - start) / 1e3, tid, args)
    for serial, name, start, end, size, kind, *grid in database.execute("""
        SELECT api_id, string, start, end, size, kind, gridX, gridY, gridZ FROM rocpd_op o
        JOIN rocpd_api_ops ON op_id = o.id JOIN rocpd_string s ON s.id = description_id
        LEFT JOIN rocpd_kernelapi k ON k.api_ptr_id = api_id
        LEFT JOIN rocpd_copyapi c ON c.api_ptr_id = api_id"""):
        args = {"correlation": serial, "stream": 0, "device": 0}
        times = (start / 1e3, (end - start) / 1e3, 0)
        if kind is not None or not name:
            name = f"Memcpy {DIRECTIONS.get(kind, 'DtoD')}"
            yield Event("gpu_memcpy", name, *times, args | ({"bytes": size} if size else {}))
        else:
            yield Event("kernel", name, *times, args | ({"grid": grid} if grid[0] else {}))
    database.close()


@functools.lru_cache(maxsize=1)
def events_of(name):
    """Work and calls alone, with every kernel renamed, from time 1000."""
    path = real(name)
    events = list((rpd_events if ".rpd" in path.name else kineto_events)(path))
    origin = min(event.ts for event in events) - 1000
    names = {}
    for event in events:
        event.ts -= origin
        if event.cat == "kernel":
            event.name = names.setdefault(event.name, f"k{len(names)}")
    calls = {e.args.get("correlation"): e.ts for e in events if e.cat in CALLS}
    for event in events:
        event.called = calls.get(event.args.get("correlation"), event.ts)
    return events


def find_steps(build, folder, events):
    rows = [
        {"ph": "X", "pid": 1, "cat": e.cat, "name": e.name, "tid": e.tid, "args": e.args}
        | {"ts": round(e.ts, 3), "dur": e.dur}
        for e in events
    ]
    (folder / "spoilt.json").write_text(json.dumps(rows))
    return analyzer.steps(build, folder / "spoilt.json")


def repeated(events, times):
    period = max(event.ts + event.dur for event in events)
    serials = 1 + max(event.args.get("correlation", 0) for event in events)
    return [
        dataclasses.replace(
            event,
            ts=event.ts + i * period,
            called=event.called + i * period,
            args=event.args | {"correlation": event.args.get("correlation", 0) + i * serials},
        )
        for i in range(times)
        for event in events
    ]


def cut(events, rand):
    """Keeps some of the kernels in a row, by the time of their calls or by their own."""
    clock = rand.choice([lambda event: event.called, lambda event: event.ts])
    times = sorted(clock(event) for event in events if event.cat == "kernel")
    count = min(rand.choice([400, 1200, 3500, len(times)]), len(times))
    count = rand.randint(count // 2, count)
    first = rand.choice([0, len(times) - count, rand.randint(0, len(times) - count)])
    begin, end = times[first] if first else 0, times[first + count - 1]
    return [event for event in events if begin <= clock(event) <= end]


def without(*keys):
    def spoil(events, _):
        return [
            dataclasses.replace(e, args={k: v for k, v in e.args.items() if k not in keys})
            for e in events
        ]

    return spoil


SPOILERS = {
    "cut": (0.8, cut),
    "no calls": (0.35, lambda events, _: [e for e in events if e.cat in WORK]),
    "no grids": (0.2, without("grid")),
    "no sizes": (0.2, without("bytes", "size")),
    "no copies": (0.05, lambda events, _: [e for e in events if e.cat != "gpu_memcpy"]),
    "no uploads": (0.1, lambda events, _: [e for e in events if "HtoD" not in e.name]),
}


def is_wrong(step, phase, tokens):
    """A prompt and a mixed step differ by the steps before them, which a cut may take."""
    return step["tokens"] not in (None, tokens) or (
        step["phase"] != "unknown" and (step["phase"] == "decode") != (phase == "decode")
    )


def truth_of(step, whole, truths):
    def overlap(other):
        return min(step["end_ns"], other["end_ns"]) - max(step["start_ns"], other["start_ns"])

    if len(set(truths)) <= 1:
        return truths[0] if truths else ("unknown", None)
    return max(zip(whole, truths, strict=True), key=lambda pair: overlap(pair[0]))[1]


def wrong_answers(build, folder, name, seeds):
    truths, events = TRUTHS[name], events_of(name)
    whole = find_steps(build, folder, events)
    for seed in seeds:
        rand = random.Random(seed)
        spoilt = repeated(events, rand.randint(1, 5)) if len(truths) <= 1 else events
        done = [how for how, (odds, _) in SPOILERS.items() if rand.random() < odds]
        for how in done:
            spoilt = SPOILERS[how][1](spoilt, rand)
        steps = find_steps(build, folder, spoilt)
        if any(is_wrong(step, *truth_of(step, whole, truths)) for step in steps):
            yield seed, done, analyzer.outline(steps)


@pytest.mark.once
@pytest.mark.parametrize("name", ["vllm_rtx3090", "sglang_mi300x_qwen3-8b_1decode"])
def test_a_few_spoilt_traces(build, tmp_path, name):
    assert not list(wrong_answers(build, tmp_path, name, range(10)))


@pytest.mark.long
@pytest.mark.parametrize("name", TRUTHS)
def test_many_spoilt_traces(build, tmp_path, name):
    assert not list(wrong_answers(build, tmp_path, name, range(100)))
