"""Logs that outgrow a batch, so that the timing and the analyses run on other threads."""

import pytest
from support import analyzer, truth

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
