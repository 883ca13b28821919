"""Call sites, from the shim's stacks to their names; page faults; ranks."""

import json
import os
import platform
import re
import shutil
import subprocess

import pytest
from shim_support import CUDA_HOME, HERE, R
from support import analyzer, host

STORM = HERE / "programs/storm.cc"
FREE_CALLS = {"GPUTAP_SIM_CALL_NS": 0}


def line_of(word, source=STORM):
    lines = source.read_text().splitlines()
    return f"{source.name}:{next(i for i, text in enumerate(lines, 1) if text.endswith(word))}"


def compile_storm(runner, *options, compiler="c++"):
    program = runner.directory / "storm"
    driver = runner.build / "tests/sim/libcuda.so.1"
    command = [compiler, "-O2", *options, STORM, driver, "-Wl,--allow-shlib-undefined"]
    subprocess.run([*command, "-o", program], check=True, cwd=runner.directory)
    return program


def sites(runner, kind="launch", **variables):
    """Each such call that has a site, with the frames of that."""
    env = host.plain_environment() | variables
    done = analyzer.gputap(runner.build, "dump", "--format", "json", runner.out, env=env)
    assert done.returncode == 0, done.stderr
    stacks, site, found = {}, None, []
    for record in json.loads(done.stdout)["records"]:
        if record["type"] == "stack":
            stacks[record["id"]] = record["frames"]
        elif record["type"] == "site":
            site = stacks[record["stack"]]
        elif site and record.get("call"):
            found += [(record, site)] * (record["type"] == kind)
            site = None
    return found


def storm_frames(runner, **variables):
    frames = [site[:3] for call, site in sites(runner, **variables) if call["grid_x"] == 1]
    assert frames and frames.count(frames[0]) == len(frames)
    return frames[0]


def named():
    return [
        f"launch ({line_of('CALL')})",
        f"model::scatter_rows ({line_of('STORM')})",
        f"main ({line_of('OUTER')})",
    ]


def is_unnamed(frames):
    return all(re.fullmatch(r"storm\+0x[0-9a-f]+", frame) for frame in frames[:2])


def test_a_storm_of_launches_names_its_function_and_line(runner):
    runner.run(compile_storm(runner, "-g"), **FREE_CALLS)
    assert storm_frames(runner) == named()
    log = runner.log()
    assert len(log.of(R.RECORD_LAUNCH)) == 40001
    assert len(log.of(R.RECORD_STACK)) == 3
    assert len(log.of(R.RECORD_SITE)) < 400


@pytest.mark.once
@pytest.mark.parametrize(
    "command", ["c++ -gsplit-dwarf -g", "c++ -gdwarf-4 -no-pie -gz", "clang++ -g"]
)
def test_other_kinds_of_debug_information(runner, command):
    compiler, *options = command.split()
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    runner.run(compile_storm(runner, *options, compiler=compiler), 5)
    assert storm_frames(runner) == named()


@pytest.mark.once
def test_a_file_that_is_not_the_one_that_ran_names_nothing(runner):
    program = compile_storm(runner, "-g")
    runner.run(program, 5)
    elsewhere = runner.directory / "elsewhere"
    elsewhere.mkdir()
    program.rename(elsewhere / "storm")
    assert is_unnamed(storm_frames(runner))
    os.mkfifo(program)
    assert is_unnamed(storm_frames(runner))
    program.unlink()
    compile_storm(runner, "-g", "-Dscatter_rows=another_name")
    assert is_unnamed(storm_frames(runner))
    assert storm_frames(runner, GPUTAP_SYMBOLS=f"/nowhere:{elsewhere}") == named()


@pytest.mark.once
def test_separate_debug_files_and_bare_symbols(runner):
    program = compile_storm(runner, "-g")
    debug = runner.directory / ".debug/storm.dbg"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "-g", f"--add-gnu-debuglink={debug}", program], check=True)
    runner.run(program, 5)
    assert storm_frames(runner) == named()
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    by_id = runner.directory / f"store/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    debug.rename(by_id)
    assert re.fullmatch(r"model::scatter_rows \(storm\+0x\w+\)", storm_frames(runner)[0])
    subprocess.run(["strip", program], check=True)
    assert is_unnamed(storm_frames(runner))
    assert storm_frames(runner, GPUTAP_SYMBOLS=str(runner.directory / "store")) == named()


@pytest.mark.once
def test_a_file_with_no_build_id_is_known_by_its_size_and_time(runner):
    program = compile_storm(runner, "-g", "-Wl,--build-id=none")
    runner.run(program, 5)
    assert storm_frames(runner) == named()
    os.utime(program, (1, 1))
    assert is_unnamed(storm_frames(runner))


@pytest.mark.once
@pytest.mark.skipif(not (CUDA_HOME / "bin/nvcc").exists(), reason="no nvcc")
@pytest.mark.parametrize("level", ["-O0", pytest.param("-O2", marks=pytest.mark.long)])
def test_launch_stubs_are_skipped(runner, level):
    source, program = HERE / "programs/chevrons.cu", runner.directory / "chevrons"
    options = ["-g", level, "-cudart=shared", f"-L{CUDA_HOME}/lib", "--no-compress"]
    subprocess.run([CUDA_HOME / "bin/nvcc", *options, source, "-o", program], check=True)
    runner.run(program)
    assert [site[0] for _, site in sites(runner)] == [
        f"forward ({line_of(word, source)})" for word in ("SCALE", "CLEAR")
    ]


def test_waits_copies_and_allocations_have_sites(runner, api):
    script = "device 0 stream 3 stream 4 same 3 9 record 3 0 wait 4 0 put_pageable 99 sync 4"
    log = runner.play(api, script)
    records = [r for r in log.records if r.is_call or r.type == R.RECORD_SITE]
    after_sites = {b.type for a, b in zip(records, records[1:], strict=False) if not a.is_call}
    kinds = ("ALLOC", "LAUNCH", "EVENT_RECORD", "EVENT_WAIT", "COPY", "SYNC")
    assert after_sites == {getattr(R, f"RECORD_{kind}") for kind in kinds}
    assert sites(runner, "alloc")[0][1][0].startswith("play_device (player.c:")


@pytest.mark.parametrize(
    ("setting", "shown"), [("paths", "~/shim/player-cuda"), ("names", "player-cuda"), ("off", None)]
)
def test_a_log_does_not_tell_whose_it_is(runner, setting, shown):
    home = runner.build / "tests"
    log = runner.play("cuda", "device 0", HOME=home, GPUTAP_SITES=setting)
    paths = [record.text for record in log.of(R.RECORD_OBJECT)]
    assert [path for path in paths if "player" in path] == [shown] * bool(shown)
    assert not any(str(home) in path for path in paths)
    if setting == "paths":
        assert "play_device" in sites(runner, "alloc", HOME=str(home))[0][1][0]


@pytest.mark.parametrize(
    ("place", "variable", "shown"),
    [
        ("scratch/kim.lee/bin", "USER", "/scratch/*/bin"),
        ("torchinductor_kim.lee/cache", "LOGNAME", "/torchinductor_*/cache"),
        ("home/lab/kim.lee", "SUDO_USER", "/home/*/*"),
        ("home/kim.lee/kim.lee-build", "UNRELATED", "/home/*/*-build"),
    ],
)
def test_a_name_outside_the_home_is_hidden_and_found_again(runner, place, variable, shown):
    (runner.directory / place).mkdir(parents=True)
    program = shutil.copy(runner.build / "tests/shim/player-cuda", runner.directory / place)
    runner.run(program, "device", 0, **{"USER": "", "LOGNAME": "", variable: "kim.lee"})
    (path,) = (r.text for r in runner.log().of(R.RECORD_OBJECT) if "player" in r.text)
    assert path.endswith(f"{shown}/player-cuda") and "kim" not in path
    assert "play_device" in sites(runner, "alloc")[0][1][0]


def test_the_unwinder_needs_no_newer_glibc_than_the_rest(build):
    command = ["nm", "-Du", build / "interpose/libgputap.so"]
    assert "_dl_find_object" not in subprocess.check_output(command, text=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="written in x86-64 code")
@pytest.mark.parametrize("scene", ["generated-code", "bad-table"])
def test_a_frame_that_cannot_be_unwound_ends_the_stack(runner, scene):
    runner.run("tools-scenes", scene)
    ((_, frames),) = sites(runner)
    assert any(frame.startswith("launch_one ") for frame in frames)
    assert not any(frame.startswith("main ") for frame in frames)


def test_page_faults_are_placed_in_time(runner):
    runner.run("tools-scenes", "page-faults", 5000)
    log = runner.log()
    first, _ = log.of(R.RECORD_LAUNCH)
    usage = log.of(R.RECORD_HOST_USAGE)
    before = [record.serial for record in usage if record.end_ns < first.begin_ns][-1]
    assert 5000 <= usage[-1].serial - before < 7000
    assert [record.serial for record in usage] == sorted(record.serial for record in usage)


@pytest.mark.parametrize(
    ("variables", "rank"),
    [
        ({"RANK": 3, "WORLD_SIZE": 8, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 2}, (3, 8)),
        ({"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2}, (0, 2)),
        ({"PMI_RANK": 1, "PMI_SIZE": 4}, (1, 4)),
        ({"SLURM_PROCID": 5, "SLURM_STEP_NUM_TASKS": 16}, (5, 16)),
        ({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1}, (None, None)),
        ({"RANK": "captain", "WORLD_SIZE": 8}, (None, None)),
    ],
)
def test_the_rank_is_the_innermost_launchers(runner, variables, rank):
    runner.play("cuda", "device 0", **variables)
    header = analyzer.document(runner.build, "dump", runner.out)["records"][0]
    assert (header.get("rank"), header.get("rank_count")) == rank
