"""Hosts that do what a preload may not like. Each says and ends the same with the shim as without,
and each launch that it made is in the log or counted as lost."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shim_support import HERE, HOST, NO_LEAK_CHECK, ONE_COMPLAINT, R
from support import host


def logged_launches(runner):
    """Graphs' nodes are records too, and failed launches; neither is a launch that was made."""
    launches = [record for log in runner.logs() for record in log.of(R.RECORD_LAUNCH)]
    return sum(record.is_call and not record.has(R.FLAG_FAILED) for record in launches)


def made_launches(output):
    return int(re.search(r"^launches (\d+)$", output, re.M)[1])


def play(runner, program, *arguments, preloads=({}, {}), **options):
    output = runner.run(program, *arguments, **preloads[0], **options)
    assert output == runner.run(program, *arguments, shim=False, **preloads[1], **options)
    assert logged_launches(runner) == made_launches(output) > 0
    return output


@pytest.mark.parametrize("detail", ["default", "all"])
def test_64_threads_launch_while_others_capture(runner, detail):
    play(runner, HOST, "crowd", 30, GPUTAP_DETAIL=detail)


def test_threads_race_to_the_first_call_and_allocate_beside_launches(runner):
    play(runner, HOST, "rivals", 100)
    assert {len(launch.pointers) for launch in runner.log().of(R.RECORD_LAUNCH)} == {2}


@pytest.mark.parametrize("threads", [2000, pytest.param(30000, marks=pytest.mark.long)])
def test_thousands_of_short_lived_threads(runner, threads):
    """They are more than the ring has blocks, so each must give its own back."""
    assert made_launches(play(runner, HOST, "short-threads", threads)) == threads


@pytest.mark.parametrize("forks", [30, pytest.param(1000, marks=pytest.mark.long)])
def test_a_fork_storm_beside_threads_that_launch(runner, forks):
    """The threads go on for as long as the storm does. The host checks each result and status."""
    output = runner.run(HOST, "fork-storm", forks, **NO_LEAK_CHECK)
    assert len(runner.log().of(R.RECORD_LAUNCH)) == made_launches(output)
    assert [path.suffix for path in runner.out.iterdir()] == [".gputap"]


def test_a_host_that_closes_every_descriptor(runner):
    """The simulator's truth is off, since that opens files in the host's table."""
    play(runner, HOST, "close-all", 400, GPUTAP_SIM_TRUTH="")


def test_no_descriptor_leaks_through_exec(runner):
    play(runner, HOST, "exec", 20, **NO_LEAK_CHECK)


def test_a_host_that_skips_its_exit_handlers(runner):
    play(runner, HOST, "quick-exit", 200, status=7)


def test_resets_with_work_in_flight(runner):
    play(runner, HOST, "resets", 30)
    log = runner.log()
    read = len(log.of(R.RECORD_MARK_TIME)) + log.lost(R.LOSS_MARK_UNREAD)
    assert len(log.of(R.RECORD_CONTEXT)) == 30 and read == len(log.of(R.RECORD_MARK))


@pytest.mark.parametrize("detail", ["default", "all"])
@pytest.mark.parametrize("faulty_kernel", [1, 5])
def test_a_sticky_device_error(runner, faulty_kernel, detail):
    variables = {"GPUTAP_SIM_FAULTY_KERNEL": faulty_kernel, "GPUTAP_DETAIL": detail}
    output = play(runner, HOST, "carry-on", 10, stderr=ONE_COMPLAINT, **variables, **NO_LEAK_CHECK)
    log = runner.log()
    assert output.count("700 700 700\n") == 10 - faulty_kernel
    read = len(log.of(R.RECORD_MARK_TIME)) + log.lost(R.LOSS_MARK_UNREAD)
    assert read == len(log.of(R.RECORD_MARK))


def test_gpu_code_that_is_loaded_and_unloaded(runner, build):
    play(runner, HOST, "reload", 20, build / "tests/shim/hostile/libgpu.so")


def test_signals_stay_the_hosts_own(runner):
    assert "\n0 on other threads\n" in play(runner, HOST, "signals", 2000)


def test_no_tracer_unwinder_or_compressor_is_loaded(runner):
    def libraries(**options):
        lines = runner.run(HOST, "libraries", 20, **options).splitlines()
        return {Path(line).name for line in lines}

    assert libraries() - libraries(shim=False) == {"libgputap.so", "libnvidia-ml.so.1"}


def test_it_uses_no_private_interface_of_glibc(build):
    listing = subprocess.check_output(["nm", "-Du", build / "interpose/libgputap.so"], text=True)
    assert "@GLIBC_2" in listing and "GLIBC_PRIVATE" not in listing


def driver_of_version(runner, version):
    """A folder with the simulator's driver, less the exports that came after that version."""
    table = (host.ROOT / "tests/sim/include/sim/driver_calls.h").read_text()
    driver = (runner.build / "tests/sim/libcuda.so.1").read_bytes()
    for name, suffix, since in re.findall(r"^SIM_\w+\(cu(\w+), (\w*), (\d+)", table, re.M):
        if int(since) > version:
            driver = driver.replace(f"cu{name}{suffix}\0".encode(), f"no{name}{suffix}\0".encode())
    (runner.directory / "libcuda.so.1").write_bytes(driver)
    return {"LD_LIBRARY_PATH": runner.directory, "GPUTAP_SIM_DRIVER_VERSION": version}


@pytest.mark.parametrize("version", [11000, 12020, 12030, 99990])
def test_a_driver_older_or_newer_than_any_known(runner, version):
    """test_shim_hooks.py has one whose entry points have changed."""
    play(runner, HOST, "plain", 20, **driver_of_version(runner, version))
    log = runner.log()
    launches = {(r.kernel.text, r.has(R.FLAG_OPAQUE)) for r in log.of(R.RECORD_LAUNCH)}
    assert launches == {("work", version < 12040)}
    log.assert_marks_are_read()


def library(name):
    path = subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
    if not os.path.isabs(path):
        pytest.skip(f"no {name}")
    return path


def in_order(build, other, shim_first):
    """The variables for another preload with the shim, and alone."""
    if host.sanitizer_runtimes(build):
        pytest.skip("the sanitizer has to come first")
    shim = build / "interpose/libgputap.so"
    both = f"{shim}:{other}" if shim_first else f"{other}:{shim}"
    return {"LD_PRELOAD": both}, {"LD_PRELOAD": other}


@pytest.mark.parametrize("shim_first", [True, False])
@pytest.mark.parametrize("name", ["libjemalloc.so.2", "libasan.so"])
def test_another_allocator_in_either_order(runner, build, name, shim_first):
    preloads = in_order(build, library(name), shim_first)
    options = {"ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}
    play(runner, HOST, "crowd", 5, preloads=preloads, **options)


def test_a_fork_leaves_the_heap_alone_in_the_child(runner, build):
    both, _ = in_order(build, build / "tests/shim/hostile/liblocked-heap.so", shim_first=True)
    output = runner.run(HOST, "fork-storm", 3, **both)
    assert logged_launches(runner) == made_launches(output)


@pytest.mark.parametrize("shim_first", [True, False])
def test_another_preload_finds_what_it_wraps_in_either_order(runner, build, shim_first):
    """It would be sent back to itself if dlsym() took the shim for its caller."""
    preloads = in_order(build, build / "tests/shim/libother-preload.so", shim_first)
    assert "the other tool saw a barrier" in play(runner, HOST, "rivals", 1, preloads=preloads)


@pytest.mark.parametrize("next_dlsym", [{}, {"NEXT_DLSYM": 1}])
@pytest.mark.parametrize("shim_first", [True, False])
def test_another_dlsym_hook_in_either_order(runner, build, shim_first, next_dlsym):
    preloads = in_order(build, build / "tests/shim/hostile/libdlsym-hook.so", shim_first)
    script = "device 0 repeat 5 kernel 0 9 end sync 0 take_error"
    for preload in preloads:
        output = runner.run("player-cuda", *script.split(), **preload, **next_dlsym)
        assert output == "the other tool saw a lookup\n0\n"
    log = runner.log()
    assert [launch.has(R.FLAG_BLIND) for launch in log.of(R.RECORD_LAUNCH)] == [False] * 5
    assert not log.lost(R.LOSS_UNHOOKED)


PYTHON_HOST = """
import ctypes, multiprocessing, subprocess, sys, threading
gpu = ctypes.CDLL(sys.argv[1])
def forked(_): return 1
threads = [threading.Thread(target=gpu.gpu_work, args=(50,)) for _ in range(8)]
for thread in threads: thread.start()
print(subprocess.check_output(["echo", "spawned"]))
for thread in threads: thread.join()
with multiprocessing.get_context("fork").Pool(2) as pool: print(sum(pool.map(forked, range(9))))
if sys.argv[2:]: ctypes.CDLL(sys.argv[2]).unwind()
print("launches", gpu.gpu_launches())
"""


def test_a_python_host_with_a_plugin_that_unwinds(runner, build):
    folder, plugin = build / "tests/shim/hostile", runner.directory / "unwinding.so"
    link = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lgpu"]
    source = HERE / "hostile/unwinding.cc"
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", plugin, *link], check=True)
    arguments = ["-W", "ignore", "-c", PYTHON_HOST, folder / "libgpu.so", plugin]
    if host.sanitizer_runtimes(build):
        arguments.pop()  # ASan cannot throw where the C++ library came after it
    output = play(runner, sys.executable, *arguments, **NO_LEAK_CHECK)
    assert ("throw: 6\npthread_exit: 6\n" in output) == (plugin in arguments)


@pytest.mark.long
@pytest.mark.once
def test_a_go_host(runner, build):
    """Go ends with a bare system call, and so leaves its ring for the reader."""
    if not shutil.which("go"):
        pytest.skip("no go")
    folder, program = build / "tests/shim/hostile", runner.directory / "go-host"
    env = os.environ | {
        "CGO_LDFLAGS": f"-L{folder} -Wl,-rpath,{folder} -Wl,-rpath-link,{build}/tests/sim",
        "GOCACHE": str(host.CACHE / "go"),
    }
    subprocess.run(["go", "build", "-o", program, HERE / "hostile/host.go"], env=env, check=True)
    assert play(runner, program).startswith("8800\n")


def test_static_tls_is_left_for_the_hosts_plugins(runner, build):
    """AMD SMI is loaded with a C library of its own, which takes some."""
    source = '__thread char big[1024] __attribute__((tls_model("initial-exec")));'
    source += "char *address(void) { return big; }"
    plugin = runner.directory / "tls.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", plugin]
    subprocess.run(command, input=source, text=True, check=True)
    script = """if 1:
        import ctypes, sys, time
        hip = ctypes.CDLL("libamdhip64.so.7")
        assert hip.hipMalloc(ctypes.byref(ctypes.c_void_p()), 8) == hip.hipDeviceSynchronize() == 0
        while "libamd_smi" not in open("/proc/self/maps").read(): time.sleep(0.01)
        ctypes.CDLL(sys.argv[1])
    """
    runner.run(sys.executable, "-c", script, plugin, **NO_LEAK_CHECK)


@pytest.mark.long
@pytest.mark.once
def test_memory_stays_flat_over_100_million_launches(runner):
    def peak_kib(launches, **options):
        output = runner.run("launcher", "sustain", 2e6, launches / 2e6, **options)
        return int(re.search(r'"peak_kib": (\d+)', output)[1])

    added_kib = peak_kib(100e6) - peak_kib(1e6, shim=False)
    (path,) = runner.out.glob("*.gputap")
    found = runner.counts(path)
    kept, lost = found[R.RECORD_LAUNCH][0], found[R.RECORD_LOSS][1]
    print(f"{added_kib} KiB added, {kept} launches kept, {lost} records lost")
    assert added_kib <= 32 * 1024 and kept + lost >= 100e6
