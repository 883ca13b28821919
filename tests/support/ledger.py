"""What every ledger must satisfy."""

import pytest

PARTS = ("compute", "copy_wait", "host", "gputap", "residual")


def assert_adds_up(metrics):
    windows = [n.removesuffix(".ledger.compute") for n in metrics if n.endswith(".ledger.compute")]
    assert windows
    for window in windows:
        parts = {part: metrics[f"{window}.ledger.{part}"]["value"] for part in PARTS}
        assert min(parts.values()) >= 0
        assert sum(parts.values()) == pytest.approx(metrics[f"{window}.time"]["value"], abs=1e-9)
        for part in PARTS[:3] if window != "gpu" else ():
            details = [
                m for name, m in metrics.items() if name.startswith(f"{window}.ledger.{part}.")
            ]
            total = sum(m["low"] if m["value"] is None else m["value"] for m in details)
            assert total == pytest.approx(parts[part], abs=1e-9)
