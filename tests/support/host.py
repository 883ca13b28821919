"""Where the build is, and the environment that puts a program on the simulated GPU."""

import functools
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("GPUTAP_CACHE", ROOT / ".cache"))


def build_dir():
    return Path(os.environ.get("GPUTAP_BUILD", ROOT / "build")).resolve()


@functools.cache
def sanitizer_runtimes(build):
    """A sanitizer has to be the first library of a process that loads instrumented ones."""
    listing = subprocess.check_output(["ldd", build / "tests/sim/libcuda.so.1"], text=True)
    return re.findall(r"=> (\S*lib[at]san\S*)", listing)


def preload(build, *more, shim=True):
    """A value for LD_PRELOAD."""
    libraries = [build / "interpose/libgputap.so"] if shim else []
    return ":".join(map(str, [*sanitizer_runtimes(build), *libraries, *more]))


def plain_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith("GPUTAP_")}


def simulated(build, logs=None, **variables):
    """An environment with the simulated GPU, and with the shim if `logs` names its directory."""
    env = plain_environment()
    env["LD_LIBRARY_PATH"] = str(build / "tests/sim")
    env["LD_PRELOAD"] = preload(build, shim=logs is not None)
    if logs is not None:
        env["GPUTAP_OUT"] = str(logs)
    return env | {k: str(v) for k, v in variables.items()}
