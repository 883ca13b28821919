"""Other people's traces, which are measured where $GPUTAP_TRACES has them."""

import gzip
import json
from pathlib import Path
from typing import Any

from support import tracers

PYTORCH: Path = tracers.REAL / "vllm_gb10_qwen35-27b_10decode.json.gz"
NSYS: Path = tracers.REAL / "neg_nsys_h100_2gpu_1s.sqlite"
ABSENT = f"no {PYTORCH.name} in `$GPUTAP_TRACES`"


def pytorch_events() -> list[dict[str, Any]]:
    """Times stay text, since a float would lose nanoseconds."""
    with gzip.open(PYTORCH, "rt") as file:
        events: list[dict[str, Any]] = json.load(file, parse_float=str)["traceEvents"]
    return events


def is_work(event: dict[str, Any]) -> bool:
    return event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")
