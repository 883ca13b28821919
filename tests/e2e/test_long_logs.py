"""Logs that outgrow a batch, so that the timing and the analyses run on other threads."""

import subprocess

import pytest
from support import analyzer, host, truth

TINY = ("--hidden", 256, "--ffn", 704, "--vocab", 2000, "--prompt", 16)
# More than two strides of the window.
LEAST_CALLS = 70_000


@pytest.mark.parametrize(
    "shape",
    [
        ("--generate", 400, "--requests", 2, "--growing-grid"),
        ("--generate", 300, "--graphs", "--recapture-every", 1, "--requests", 3),
        ("--generate", 500, "--offload", 3, "--dequantize", "--scratch-kib", 64),
        ("--generate", 400, "--threads", 2, "--mask-kib", 128, "--run-ahead"),
    ],
    ids=["eager", "new-graphs", "streamed", "two-engines"],
)
def test_the_second_thread_changes_nothing(build, tmp_path, shape):
    logs = tmp_path / "logs"
    devices = truth.run_engine(
        build, tmp_path, *TINY, *shape, logs=logs, skip_waits=True, GPUTAP_SIM_DEVICES=2
    )
    first, second = (analyzer.report(build, logs) for _ in range(2))
    assert first == second
    assert first["metrics"]["calls.total"]["value"] > LEAST_CALLS
    found = analyzer.outline(analyzer.steps(build, logs))
    assert sorted(found) == sorted((s.phase, s.tokens) for d in devices for s in d.steps)


@pytest.mark.once
def test_marks_are_read_in_time_between_frequent_captures(build, tmp_path):
    logs = tmp_path / "logs"
    engine = build / "tests/engine/engine-cuda"
    settings = {"GPUTAP_CLOCK": "monotonic", "GPUTAP_SIM_CALL_NS": 400, **truth.UNMOVED_WEIGHTS}
    env = host.simulated(build, logs, **settings)
    env["LD_PRELOAD"] = host.preload(build, build / "tests/sim/libsimclock.so")
    model = ("--layers", 12, "--hidden", 448, "--ffn", 1792, "--vocab", 2500)
    argv = (engine, *model, "--graphs", "--prompt", 340, "--generate", 190, "--requests", 700)
    subprocess.run(list(map(str, argv)), env=env, check=True, capture_output=True)
    report = analyzer.report(build, logs)
    assert report["metrics"]["calls.total"]["value"] > 1_000_000
    assert not [note for note in report["notes"] if "marks" in note]
