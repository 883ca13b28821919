"""Runs the analyzer."""

import json
import subprocess

from support.host import plain_environment


def gputap(build, *arguments, env=None, **options):
    env = env or plain_environment()
    argv = [str(a) for a in (build / "analyzer/gputap", *arguments)]
    return subprocess.run(argv, env=env, capture_output=True, text=True, timeout=120, **options)


def document(build, verb, *arguments):
    done = gputap(build, verb, "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["schema"] == 1
    return result


def report(build, *arguments):
    result = document(build, "report", *arguments)
    for name, metric in result["metrics"].items():
        if (value := metric["value"]) is not None:
            slack = 1e-9 * abs(value)
            assert metric.get("low", value) - slack <= value, (name, metric)
            assert value <= metric.get("high", value) + slack, (name, metric)
    return result


def metrics(build, *arguments):
    return report(build, *arguments)["metrics"]


def values(build, *arguments):
    return {name: metric["value"] for name, metric in metrics(build, *arguments).items()}


def steps(build, *arguments):
    return document(build, "steps", *arguments)["steps"]


def outline(steps):
    """The phase and tokens of each step that is no warm-up."""
    return [(step["phase"], step["tokens"]) for step in steps if not step["warmup"]]
