"""What the analyzer reads from another profiler's trace."""

import json

import pytest

from support import analyzer, tracers

every_format = pytest.mark.parametrize("form", tracers.WRITERS)


def records(build, *paths, types=None):
    found = analyzer.document(build, "dump", *paths)["records"]
    return [
        r for r in found if (r["type"] in types if types else r["type"] not in ("header", "end"))
    ]


def work(build, *paths):
    return [
        (r.get("kernel") or r["direction"], r["serial"], r["serial"] + r["value"])
        for r in records(build, *paths, types={"launch", "copy"})
        if "timed" in r["flags"]
    ]


def work_of(run):
    return [(op.name, op.start, op.end) for _, op in run.work]


def refusal(build, *paths):
    done = analyzer.gputap(build, "report", *paths)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def events_file(tmp_path, *events):
    (tmp_path / "trace.json").write_text(json.dumps(events))
    return tmp_path / "trace.json"


def convert(build, target, *paths):
    done = analyzer.gputap(build, "export", "--format", "gputap", "-o", target, *paths)
    assert done.returncode == 0, done.stderr
    return target
