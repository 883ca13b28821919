"""Reaching the hooks, and leaving the host as it was."""

import re
import subprocess
from pathlib import Path

import pytest
from shim_support import CUDA_HOME, HERE, NO_LEAK_CHECK, R, rows
from support import host

ROUTES = [(a, r) for a in ("driver", "runtime", "hip") for r in ("export", "dlsym", "lookup")]
ROUTES.remove(("runtime", "lookup"))
TOOL_EXPORTS = """InitializeInjectionNvtx2 roctxMarkA roctxRangePushA roctxRangePop roctxRangeStartA
roctxRangeStop cuptiSubscribe cuptiSubscribe_v2 cuptiActivityRegisterCallbacks cuptiActivityEnable
cuptiActivityRegisterTimestampCallback cuptiActivitySetAttribute cuptiFinalize"""
RECORD_OF_KIND = {
    "OP_LAUNCH": R.RECORD_LAUNCH,
    "OP_COPY": R.RECORD_COPY,
    "OP_MEMSET": R.RECORD_MEMSET,
    "OP_GRAPH_LAUNCH": R.RECORD_GRAPH_LAUNCH,
    "OP_HOLD": R.RECORD_HOLD,
    "OP_EVENT_RECORD": R.RECORD_EVENT_RECORD,
    "OP_EVENT_WAIT": R.RECORD_EVENT_WAIT,
    "OP_STREAM_SYNC": R.RECORD_SYNC,
    "OP_EVENT_SYNC": R.RECORD_SYNC,
    "OP_CONTEXT_SYNC": R.RECORD_SYNC,
    "OP_ALLOC": R.RECORD_ALLOC,
    "OP_FREE": R.RECORD_FREE,
}


@pytest.mark.parametrize("status", [0, 999])
@pytest.mark.parametrize(("library", "route"), ROUTES)
def test_every_form_arrives_unchanged_and_counts_once(runner, library, route, status):
    """The program itself checks the arguments, the status, errno and dlerror."""
    made = [
        line.split() for line in runner.run(f"every-hook-{library}", route, status).splitlines()
    ]
    calls = runner.log().calls
    assert len(made) > 100
    assert [(c.name, c.type) for c in calls] == [
        (symbol, RECORD_OF_KIND.get(kind, R.RECORD_CALL)) for symbol, kind in made
    ]
    assert {call.has(R.FLAG_FAILED) for call in calls} == {status != 0}


def test_runtime_calls_with_no_driver_beneath_are_blind_but_described(runner):
    runner.run("every-hook-runtime", "export", 0)
    calls = {call.name: call for call in runner.log().calls}
    launch, copy = calls["cudaLaunchKernel"], calls["cudaMemcpy2DAsync"]
    assert launch.has(R.FLAG_BLIND) and launch.has(R.FLAG_OPAQUE) and launch.stream
    assert (launch.LAUNCH_GRID_X, launch.LAUNCH_GRID_Z, launch.LAUNCH_BLOCK_Y) == (5, 13, 10)
    assert copy.has(R.FLAG_BLIND) and copy.COPY_BYTES and copy.COPY_TO


def test_a_form_from_a_newer_driver_passes_through_and_is_reported(runner, build):
    seen = runner.run("loader", "future", build / "tests/shim/libecho-driver.so")
    log = runner.log()
    assert seen.split() == ["future", "future", "cuStreamQuery"]
    assert [call.name for call in log.calls] == ["cuStreamQuery"]
    assert [(r.LOSS_CAUSE, r.text) for r in log.of(R.RECORD_LOSS)] == [
        (R.LOSS_UNHOOKED, "cuLaunchKernel"),
        (R.LOSS_UNHOOKED, "cuLaunchFuture"),
    ]


def test_a_runtime_call_of_several_driver_calls_counts_once_as_it_ended(runner, build):
    assert runner.run("loader", "runtime", build / "tests/shim/libretrying-runtime.so") == "0\n"
    records = [record for record in runner.log().records if record.is_call]
    assert [(r.type, r.CALL_FLAGS) for r in records] == [
        (R.RECORD_SYNC, R.FLAG_FAILED | R.FLAG_PART),
        (R.RECORD_CALL, R.FLAG_PART),
        (R.RECORD_SYNC, 0),
    ]
    ((name, begin_ns, end_ns),) = {(r.name, r.begin_ns, r.end_ns) for r in records}
    assert name == "cudaDeviceSynchronize" and end_ns - begin_ns > 1e6, "the runtime's own sleep"


def test_an_old_drivers_kernels_are_named_as_they_were_fetched(runner, build):
    runner.run("loader", "old-driver", build / "tests/shim/libecho-driver.so")
    named, unknown = (launch.kernel.text for launch in runner.log().of(R.RECORD_LAUNCH))
    assert named == "named" and unknown.startswith("kernel@0x")


def test_a_process_still_ends_with_its_last_thread(runner):
    script = "device 0 kernel 0 9 sync 0 end_main_thread"
    log = runner.play("cuda", script, **NO_LEAK_CHECK)
    assert log.records[-1].type == R.RECORD_END


def test_without_a_gpu_call_there_is_no_symbol_no_thread_and_no_file(runner):
    seen = runner.run("loader", "no-gpu")
    assert seen == runner.run("loader", "no-gpu", shim=False)
    assert "default: absent, error" in seen and "threads: 1\n" in seen
    assert not list(runner.directory.iterdir())


def test_the_programs_handle_finds_a_driver_only_once_that_is_global(runner, build):
    seen = runner.run("loader", "scopes", build / "tests/shim/libecho-driver.so")
    assert seen == "local: absent, error\nglobal: found, no error\n"


def test_each_plugin_keeps_its_own_runtime_across_dlclose(runner, build):
    plugins = [build / f"tests/shim/libplugin-{status}.so" for status in (11, 22)]
    assert runner.run("loader", "plugins", *plugins) == "1111 2222\n" * 2
    assert [call.name for call in runner.log().calls] == ["cudaDeviceSynchronize"] * 4


def test_a_later_preload_still_sees_its_calls(runner, build):
    preload = host.preload(build, build / "tests/shim/libother-preload.so")
    seen = runner.run("loader", "sync", build / "tests/shim/libecho-driver.so", LD_PRELOAD=preload)
    assert seen == "the other tool saw it\n0\n"
    assert len(runner.log().calls) == 2


def test_exports_are_the_tables_and_the_loader_overrides(build):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", build / "interpose/libgputap.so"], text=True
    )
    exported = {name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"}
    hooked = [row.symbol for api in ("driver", "runtime", "hip") for row in rows(api)]
    blas = (host.ROOT / "include/gputap/hooks-blas.h").read_text()
    hooked += re.findall(r"^HOOK\(\w+, (\w+)", blas, re.M)
    assert len(hooked) == len(set(hooked))
    old_dlsym = {name for name in exported if re.fullmatch(r"dlsym@GLIBC_2\.(2\.5|17)", name)}
    assert len(old_dlsym) == 1
    assert exported - old_dlsym == {*hooked, "dlsym@@GLIBC_2.34", "dlclose", *TOOL_EXPORTS.split()}


def test_it_has_no_way_to_end_its_host_or_to_handle_a_signal(build):
    listing = subprocess.check_output(["nm", "-Du", build / "interpose/libgputap.so"], text=True)
    imported = set(re.findall(r" U (\w+)", listing))
    assert "pthread_sigmask" in imported
    assert not imported & {"exit", "_exit", "_Exit", "abort", "raise", "signal", "sigaction"}


def test_it_links_glibc_alone(build):
    listing = subprocess.check_output(
        ["readelf", "-d", build / "interpose/libgputap.so"], text=True
    )
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?([a-z]+)", listing))
    assert "c" in needed and needed <= {"c", "dl", "pthread", "ld", "asan", "tsan", "ubsan"}


@pytest.mark.parametrize("player", ["cuda", "hip5", "hip6", "hip7"])
def test_the_last_error_is_the_programs_own(runner, player):
    """An error is left pending while the shim learns a kernel, places marks and reads a graph."""
    script = """device 0 stream 3 bad_kernel 3 peek_error kernel 3 50000 peek_error down 3 8
        peek_error capture 3 kernel 3 10 end_capture 3 peek_error take_error kernel 3 900000
        bad_kernel 3 take_error poll 3 peek_error sync 3 reset take_error"""
    alone = runner.run(f"player-{player}", *script.split(), shim=False, misuse=True)
    assert set(alone.split()) > {"0"}
    assert runner.run(f"player-{player}", *script.split(), misuse=True) == alone


def test_an_unwritable_directory_is_said_once_and_calls_go_through(runner):
    (runner.directory / "file").touch()
    script = "threads 2 device 0 kernel 0 10 sync_device end"
    runner.run(
        "player-cuda", *script.split(), GPUTAP_OUT="file/logs", stderr="gputap: .*file/logs.*\n"
    )


@pytest.mark.parametrize("setting", ["GPUTAP_MARK_BUDGET=lots", "GPUTAP_DETAIL=most"])
def test_a_bad_setting_is_named_and_the_default_used(runner, setting):
    variable = dict([setting.split("=")])
    script = "device 0 kernel 0 10 sync_device"
    runner.play(
        "cuda", script, stderr=f"gputap: {setting} .*\n", **variable
    ).assert_marks_are_read()


def real_runtime(kind):
    """The compiler's options for it, or a skip."""
    if kind == "hip":
        libraries = [
            *Path("/opt/rocm").glob("lib/libamdhip64.so"),
            *Path("/usr").glob("lib/*/libamdhip64.so"),
        ]
        for library in libraries:
            defines = ["-DUSE_HIP", "-D__HIP_PLATFORM_AMD__"]
            return [
                *defines,
                f"-I{library.parents[1]}/include",
                library,
                f"-Wl,-rpath,{library.parent}",
            ]
        pytest.skip("no libamdhip64")
    name = "libcudart_static.a" if kind == "static" else "libcudart.so"
    for library in CUDA_HOME.glob(f"lib*/{name}"):
        system = ["-ldl", "-lrt", "-lpthread", "-l:libstdc++.so.6"]
        return [f"-I{CUDA_HOME}/include", library, f"-Wl,-rpath,{library.parent}", *system]
    pytest.skip(f"no {name} in {CUDA_HOME}")


@pytest.mark.parametrize(
    ("kind", "driver"),
    [("shared", "absent"), ("static", "absent"), ("shared", "simulated"), ("static", "simulated"),
     ("hip", "absent")],
)  # fmt: skip
def test_a_real_runtime_returns_the_same_with_the_shim(runner, kind, driver):
    """On the simulated driver, the real runtime looks up every entry point and then gives up."""
    program = runner.directory / "real-calls"
    subprocess.run(["cc", HERE / "real-calls.c", "-o", program, *real_runtime(kind)], check=True)
    libraries = runner.directory / "libraries"
    libraries.mkdir()
    if driver == "simulated":
        (libraries / "libcuda.so.1").symlink_to(runner.build / "tests/sim/libcuda.so.1")
    options = {"LD_LIBRARY_PATH": libraries, **NO_LEAK_CHECK, "stderr": "(?s).*"}
    alone = runner.run(program, shim=False, **options)
    assert runner.run(program, **options) == alone
    assert len(alone.splitlines()) == 13
    if kind != "static":
        log = runner.log()
        assert len(log.of(R.RECORD_LAUNCH)) == 1 and not log.lost(R.LOSS_UNHOOKED)
