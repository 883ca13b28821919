"""NVTX, through the toolkit's own headers, and ROCTx."""

import subprocess

import pytest
from shim_support import CUDA_HOME, HERE, NO_LEAK_CHECK, R
from support import analyzer, host


@pytest.fixture(scope="session")
def annotated(build, tmp_path_factory):
    if not (CUDA_HOME / "include/nvtx3").exists():
        pytest.skip("no NVTX headers")
    program = tmp_path_factory.mktemp("nvtx") / "annotated"
    sources = [HERE / "programs/annotated.cc", build / "tests/sim/libcuda.so.1"]
    options = [f"-I{CUDA_HOME}/include", "-Wl,--allow-shlib-undefined", "-pthread"]
    subprocess.run(["c++", *sources, *options, "-o", program], check=True)
    return program


def outline(log):
    """A range's name where it begins and "end" where it ends, each with a * if it has an id."""
    ranges = log.of(R.RECORD_RANGE_BEGIN, R.RECORD_RANGE_END)
    return [
        (r.name if r.type == R.RECORD_RANGE_BEGIN else "end") + "*" * bool(r.serial) for r in ranges
    ]


def test_nvtx_ranges_of_every_kind(runner, annotated):
    assert runner.run(annotated) == runner.run(annotated, shim=False) == "-2\n-2\n"
    log = runner.log()
    assert outline(log) == [
        *("load", "sample", "end", "end", "sample", "end"),
        *("décode 世😀", "end", "emit", "end", "request*", "end*", "left open", "end"),
    ]
    assert len({r.serial for r in log.of(R.RECORD_RANGE_BEGIN, R.RECORD_RANGE_END)}) == 2


def test_another_nvtx_tool_hears_and_answers_as_it_did(runner, annotated):
    tool = {"NVTX_INJECTION64_PATH": runner.build / "tests/shim/libnvtx-tool.so"}
    alone = runner.run(annotated, shim=False, **tool)
    assert "tool: push sample\n" in alone
    assert runner.run(annotated, **tool) == alone
    assert outline(runner.log())[:5] == ["load", "sample", "end", "end", "décode 世😀"]


def test_ranges_alone_open_no_log(runner, annotated):
    runner.run(annotated, NO_GPU=1)
    assert not runner.out.exists()


def test_ranges_can_be_switched_off(runner, annotated):
    runner.run(annotated, GPUTAP_RANGES="off")
    assert not outline(runner.log())
    assert "NVTX" not in runner.run("/usr/bin/env", GPUTAP_RANGES="off", **NO_LEAK_CHECK)


def compile_library(runner, source):
    library = runner.directory / "libearly.so"
    command = ["cc", "-shared", "-fPIC", f"-I{CUDA_HOME}/include", "-xc", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return library


def test_the_rest_of_the_environment_stays_in_view(runner):
    """bash has a setenv() and a getenv() of its own."""
    source = """#include <stdio.h>
        #include <stdlib.h>
        __attribute__((constructor)) static void look(void) { puts(getenv("SEEN") ?: "hidden"); }"""
    *runtimes, shim = host.preload(runner.build).split(":")
    preload = ":".join([*runtimes, str(compile_library(runner, source)), shim])
    variables = {"LD_PRELOAD": preload, "SEEN": "seen", **NO_LEAK_CHECK}
    shown = runner.run("/bin/bash", "-c", "echo $NVTX_INJECTION64_PATH", **variables)
    assert shown == f"seen\n{shim}\n"


@pytest.mark.usefixtures("annotated")
def test_run_hears_a_library_that_uses_nvtx_as_it_loads(runner):
    source = """#include <nvtx3/nvToolsExt.h>
        __attribute__((constructor)) static void early(void) { nvtxRangePushA("early"); }"""
    library, player = compile_library(runner, source), runner.build / "tests/shim/player-cuda"
    preload = host.preload(runner.build, library)
    command = ["run", "-o", runner.out, "--", "env", f"LD_PRELOAD={preload}", player, "device", "0"]
    env = runner.environment(shim=False, **NO_LEAK_CHECK)
    analyzer.gputap(runner.build, *command, env=env)
    assert outline(runner.log())[0] == "early"


def test_ranges_that_are_too_deep_are_not_left_out_silently(runner, annotated):
    runner.run(annotated, LEAK_RANGES=1, stderr="gputap: ranges .* more than 64 deep .*\n")
    assert outline(runner.log()).count("leaked") == 63


def test_names_that_never_repeat_take_a_bounded_number_of_ids(runner, annotated):
    runner.run(annotated, 30000)
    log = runner.log()
    names = [record.name for record in log.of(R.RECORD_RANGE_BEGIN)]
    assert names[1:-1] == [f"[Executor] _forward_step {i}: 1 gen reqs" for i in range(30000)]
    assert names[-1] == "sample"
    assert len(log.defined[R.RECORD_RANGE_NAME]) <= 2049


@pytest.mark.long
@pytest.mark.once
def test_names_that_never_repeat_take_bounded_memory(runner, annotated):
    few, many = (int(runner.run(annotated, n).split()[-1]) for n in (300_000, 3_000_000))
    assert many < few + 24 * 1024


def test_roctx_ranges(runner):
    library = runner.build / "tests/shim/libroctx-stand-in.so"
    assert runner.run("tools-scenes", "roctx", library) == "0 1 1 100000000 0 -1\n"
    log = runner.log()
    assert outline(log) == ["outer", "decode", "end", "request*", "emit", "end", "end*", "end"]
    kinds = [r.type for r in log.of(R.RECORD_RANGE_BEGIN, R.RECORD_LAUNCH, R.RECORD_RANGE_END)]
    assert kinds[1:4] == [R.RECORD_RANGE_BEGIN, R.RECORD_LAUNCH, R.RECORD_RANGE_END]


def test_names_that_take_turns_are_each_written_once(runner):
    runner.run("tools-scenes", "recurring-names", runner.build / "tests/shim/libroctx-stand-in.so")
    log = runner.log()
    assert outline(log)[::2] == [f"layer {i}" for i in range(300)] * 3
    assert len(log.of(R.RECORD_RANGE_NAME)) == 300
