"""What the log says of calls, streams, contexts, memory, graphs and processes."""

import collections
import re
import shlex
import signal
import struct
import subprocess

import pytest
from shim_support import NO_LEAK_CHECK, SECRET, R
from support import host


def scene(runner, name, **options):
    """The log, and the first two allocations' addresses."""
    a, b = map(int, runner.run("driver-scenes", name, **options).split()[:2])
    return runner.log(), a, b


def purposes(log, purpose):
    return [call for call in log.of(R.RECORD_CALL) if purpose == call.OTHER_PURPOSE]


def test_a_call_counts_once_under_its_outermost_name(runner, api):
    log = runner.play(api, "device 0 stream 3 kernel 3 10 up 3 8 sync 3 destroy 3")
    prefix = api.rstrip("7")
    names = "Malloc MallocHost StreamCreateWithFlags LaunchKernel MemcpyAsync StreamSynchronize"
    calls = [call for call in log.calls if call.name != "cuDevicePrimaryCtxRetain"]
    assert [c.name for c in calls] == [prefix + n for n in [*names.split(), "StreamDestroy"]]
    assert not any(call.has(R.FLAG_BLIND | R.FLAG_FAILED) for call in calls)
    assert all(a.begin_ns <= a.end_ns <= b.end_ns for a, b in zip(calls, calls[1:], strict=False))
    (launch,) = log.of(R.RECORD_LAUNCH)
    memory = calls[0].MEMORY_ADDRESS
    assert (launch.kernel.text, launch.pointers) == ("work", [memory, memory + 64])
    device = launch.stream.context.device
    assert "imulated" in device.text and device.DEVICE_MEMORY_BUS_BITS == 384


@pytest.mark.parametrize("player", ["hip5", "hip6"])
def test_launches_are_opaque_where_hip_gives_no_layout(runner, player):
    log = runner.play(player, "device 0 stream 3 capture 3 kernel 3 9 end_capture 3 kernel 3 9")
    _, node, launch = log.of(R.RECORD_LAUNCH)
    assert node.has(R.FLAG_NODE)
    assert all(r.has(R.FLAG_OPAQUE) and r.kernel.text == "work" for r in (node, launch))


def test_a_failed_launch_is_flagged(runner, api):
    log = runner.play(api, "device 0 same 0 9 same 0 9 bad_kernel 0 same 0 9", misuse=True)
    assert [r.has(R.FLAG_FAILED) for r in log.of(R.RECORD_LAUNCH)] == [False, False, True, False]


def test_copies_are_resolved_from_the_allocations(runner, api):
    log = runner.play(api, "device 0 up 0 8 down 0 8 put 8 put_pageable 8 get_pageable 8 move 8")
    assert [(r.COPY_DIRECTION, r.CALL_FLAGS) for r in log.of(R.RECORD_COPY)] == [
        (R.DIRECTION_UPLOAD, 0),
        (R.DIRECTION_READ_BACK, 0),
        (R.DIRECTION_UPLOAD, R.FLAG_BLOCKING),
        (R.DIRECTION_UPLOAD, R.FLAG_PAGEABLE),
        (R.DIRECTION_READ_BACK, R.FLAG_PAGEABLE | R.FLAG_BLOCKING),
        (R.DIRECTION_ON_DEVICE, 0),
    ]


def test_a_batch_is_one_call_with_parts(runner):
    copies = scene(runner, "batch")[0].of(R.RECORD_COPY)
    assert [(r.COPY_DIRECTION, r.COPY_BYTES, r.has(R.FLAG_PART)) for r in copies] == [
        (R.DIRECTION_UPLOAD, 8, False),
        (R.DIRECTION_READ_BACK, 16, True),
        (R.DIRECTION_ON_DEVICE, 24, True),
    ]


def test_launches_carry_the_words_that_point_into_live_device_memory(runner):
    log, a, b = scene(runner, "arguments")
    *usual, gated, last_byte, packed, by_kernel, after_free = log.of(R.RECORD_LAUNCH)
    assert len(usual) == 3000 and all(launch.pointers == [a, b] for launch in usual)
    assert usual[-1].fields[R.LAUNCH_GRID_X : R.LAUNCH_SHARED_BYTES + 1] == [2, 3, 4, 8, 2, 1, 48]
    assert gated.pointers == [a, b + 16, b]
    assert last_byte.pointers == [b + 4095, a]
    assert packed.pointers == [b, a + 8, a]
    assert (by_kernel.kernel, by_kernel.pointers) == (gated.kernel, [a])
    assert after_free.pointers == [a]


def test_scalars_too_narrow_for_a_pointer_are_not_taken_for_one(runner):
    log, _, b = scene(runner, "narrow")
    assert [launch.pointers for launch in log.of(R.RECORD_LAUNCH)] == [[b], [b]]


def test_a_tensor_map_is_found_in_a_packed_buffer(runner):
    log, a, b = scene(runner, "packed-map")
    assert [launch.pointers for launch in log.of(R.RECORD_LAUNCH)] == [[b, a]]


def test_the_lookup_may_be_asked_for_itself(runner):
    assert len(scene(runner, "lookups")[0].of(R.RECORD_SYNC)) == 2


def test_graphs_are_read_back_in_order_and_follow_changes(runner):
    log, a, b = scene(runner, "graph")
    nodes = [
        (r.serial, r.LAUNCH_GRID_X if r.type == R.RECORD_LAUNCH else f"{r.MEMSET_BYTES} B",
         r.pointers, r.has(R.FLAG_DISABLED))
        for r in log.of(R.RECORD_LAUNCH, R.RECORD_MEMSET)
    ]  # fmt: skip

    def whole(pointer, disabled):
        kernels = [(i, i + 1, [pointer], False) for i in range(3)]
        return [*kernels, (3, "32 B", [], False), (4, 4, [pointer], disabled)]

    assert nodes == [*whole(a, False), (4, 4, [a], True), *whole(b, True), (0, 9, [a + 8], False)]
    assert [r.fields[:3] for r in log.of(R.RECORD_GRAPH)] == [[1, 5, 0]] * 2
    assert log.of(R.RECORD_GRAPH_LAUNCH)[0].GRAPH_LAUNCH_GRAPH == 1
    assert len(purposes(log, R.PURPOSE_GRAPH_DESTROY)) == 1


def test_a_graph_of_overlapping_library_kernels_is_read_whole(runner):
    log, a, _ = scene(runner, "library-graph")
    nodes = [r for r in log.of(R.RECORD_LAUNCH) if not r.has(R.FLAG_CAPTURED)]
    assert [(r.LAUNCH_GRID_X, r.pointers) for r in nodes] == [(1, []), (1, []), (2, [a])]
    assert {r.kernel.text for r in nodes} == {"work"}
    assert [r.fields[:3] for r in log.of(R.RECORD_GRAPH)] == [[1, 3, 0]]


@pytest.mark.parametrize("api", ["cuda", "hip5", "hip6", "hip7"])
def test_a_capture_survives_unread_marks_and_gets_none(runner, api):
    """Stream 4 joins the capture through an event, and the collector wakes while it is open.
    Before HIP 7.2, a poll would break it in any mode."""
    log = runner.play(api, """device 0 stream 3 stream 4 stream 5 kernel 5 30000000 down 5 8
        capture 3 kernel 3 9 record 3 1 wait 4 1 up 4 100000 record 4 2 wait 3 2 sleep_ms 80
        kernel 5 9 down 3 8 end_capture 3 replay 3 sync_device""", GPUTAP_DETAIL="all")  # fmt: skip
    (begin,) = purposes(log, R.PURPOSE_CAPTURE_BEGIN)
    (end,) = purposes(log, R.PURPOSE_CAPTURE_END)
    inside = log.records[log.records.index(begin) + 1 : log.records.index(end)]
    assert [r.has(R.FLAG_CAPTURED) for r in inside if r.is_call] == [True] * 6 + [False, True]
    assert not [r for r in inside if r.type in (R.RECORD_MARK, R.RECORD_ANCHOR)]
    assert log.of(R.RECORD_GRAPH)[0].fields[:3] == [1, 3, 0]
    log.assert_marks_are_read()


@pytest.mark.parametrize("api", ["cuda", "hip6", "hip7"])
def test_a_broken_capture_is_a_capture_until_it_is_ended(runner, api):
    log = runner.play(api, """device 0 stream 3 stream 4 kernel 4 30000000 down 4 8 capture 3
        kernel 3 9 break_capture 3 sleep_ms 80 kernel 4 9 down 4 8 abandon_capture 3
        kernel 3 9 sync_device""", misuse=True)  # fmt: skip
    (begin,) = purposes(log, R.PURPOSE_CAPTURE_BEGIN)
    (end,) = purposes(log, R.PURPOSE_CAPTURE_END)
    marks = log.of(R.RECORD_MARK)
    assert len(runner.misuses()) == 1, "the program's own"
    assert not [mark for mark in marks if begin.end_ns < mark.end_ns < end.begin_ns]
    assert marks[-1].end_ns > end.end_ns
    log.assert_marks_are_read()


def test_streams_have_their_kinds_and_a_reused_handle_a_new_id(runner, api):
    log = runner.play(api, """device 0 kernel 0 9 kernel 2 9 blocking_stream 4 kernel 4 9
        repeat 9 stream 3 kernel 3 9 destroy 3 end sync_device""")  # fmt: skip
    streams = [launch.stream for launch in log.of(R.RECORD_LAUNCH)]
    kinds = [R.STREAM_LEGACY, R.STREAM_PER_THREAD, R.STREAM_BLOCKING, *[R.STREAM_NON_BLOCKING] * 9]
    assert [stream.STREAM_KIND for stream in streams] == kinds
    assert len({stream.STREAM_ID for stream in streams}) == len(streams)
    assert [call.stream for call in purposes(log, R.PURPOSE_STREAM_DESTROY)] == streams[3:]


def test_a_stream_and_a_context_made_out_of_sight_still_work(runner):
    log = scene(runner, "unseen", GPUTAP_SIM_DEVICES=2)[0]
    (launch,) = log.of(R.RECORD_LAUNCH)
    assert len(purposes(log, R.PURPOSE_STREAM_CREATE)) == 1
    assert launch.stream.STREAM_KIND == R.STREAM_NON_BLOCKING
    assert launch.stream.context.device.DEVICE_ORDINAL == 1
    log.assert_marks_are_read()


def test_marks_are_collected_before_each_context_goes(runner):
    log = scene(runner, "contexts")[0]
    contexts = [launch.stream.context for launch in log.of(R.RECORD_LAUNCH)]
    assert len(set(contexts)) == 20
    assert [call.stream.context for call in purposes(log, R.PURPOSE_CONTEXT_DESTROY)] == contexts
    assert len(log.of(R.RECORD_FREE)) == 40
    log.assert_marks_are_read()


def test_only_the_last_release_ends_a_primary_context(runner):
    log = scene(runner, "primary")[0]
    first, second = log.of(R.RECORD_MEMSET)
    (end,) = purposes(log, R.PURPOSE_CONTEXT_DESTROY)
    assert first.stream is second.stream is end.stream and end.end_ns > second.end_ns
    log.assert_marks_are_read()


def test_a_context_that_is_destroyed_but_current_is_no_context(runner):
    (memset,) = scene(runner, "after-reset")[0].of(R.RECORD_MEMSET)
    assert memset.stream.context.device


def test_a_green_context_is_touched_only_by_its_own_thread(runner):
    """Its streams are marked with the primary context's events, and its default stream is not."""
    log = scene(runner, "green")[0]
    made, _, default, _ = (memset.stream for memset in log.of(R.RECORD_MEMSET))
    assert {mark.stream for mark in log.of(R.RECORD_MARK)} == {made}
    ended = {call.stream.context for call in purposes(log, R.PURPOSE_CONTEXT_DESTROY)}
    assert len(ended) == 2 and ended == {made.context, default.context}
    log.assert_marks_are_read()


def test_a_reset_starts_a_new_context(runner, api):
    log = runner.play(api, "repeat 3 device 0 kernel 0 9 sync_device reset end")
    assert len({launch.stream.context for launch in log.of(R.RECORD_LAUNCH)}) == 3
    log.assert_marks_are_read()


def test_threads_and_devices_keep_apart(runner, api):
    work = "repeat 50 same 2 2000 same 2 2000 down 2 8 sync 2 end"
    log = runner.play(api, f"threads 4 device 0 {work} device 1 {work} end", GPUTAP_SIM_DEVICES=2)
    counts = collections.Counter(
        (r.thread, r.stream.context.device.DEVICE_ORDINAL, r.CALL_STREAM, len(r.pointers))
        for r in log.of(R.RECORD_LAUNCH)
    )
    assert list(counts.values()) == [100] * 8
    assert len({key[2] for key in counts}) == 8 and {key[3] for key in counts} == {2}
    log.assert_marks_are_read()


def launch_counts(logs):
    return [len(log.of(R.RECORD_LAUNCH)) for log in logs]


def test_each_forked_child_and_each_exec_has_a_log_of_the_same_run(runner, api):
    work = "device 0 kernel 0 9 sync_device"
    script = f"fork 2 {work} end {work} kernel 0 9 exec {work} repeat 2 kernel 0 9 end"
    runner.run(f"player-{api}", *script.split())
    logs = runner.logs()
    assert launch_counts(logs) == [1, 1, 2, 3]
    assert logs[2].pid == logs[3].pid and len({log.run for log in logs}) == 1


def test_the_child_of_a_recording_process_leaves_its_log_alone(runner):
    """A child cannot use its parent's driver, so its launch fails. What the parent's other
    threads held looks leaked in it."""
    script = "device 0 kernel 0 9 down 0 8 fork 3 end fork 1 bad_kernel 0 end kernel 0 9 sync 0"
    runner.run("player-cuda", *script.split(), misuse=True, **NO_LEAK_CHECK, stderr="(?s).*")
    parent, child = runner.logs()
    assert launch_counts([parent, child]) == [2, 1]
    assert parent.records[-1].type == child.records[-1].type == R.RECORD_END
    parent.assert_marks_are_read()


def test_sigkill_keeps_every_returned_call_and_no_scalar_or_payload(runner, api):
    script = "device 0 repeat 700 same 0 9 up 0 64 end kill"
    log = runner.play(api, script, status=-signal.SIGKILL)
    assert len(log.of(R.RECORD_LAUNCH)) == len(log.of(R.RECORD_COPY)) == 700
    files = [path.read_bytes() for path in runner.out.iterdir()]
    pointer = log.of(R.RECORD_LAUNCH)[0].pointers[1]
    assert any(struct.pack("<Q", pointer) in data for data in files), "the ring is not raw"
    assert not any(struct.pack("<Q", SECRET) in data for data in files)
    assert not any(SECRET in (*r.fields, *r.pointers, r.serial, r.value) for r in log.records)


@pytest.mark.parametrize(
    ("variables", "run"),
    [
        ({"GPUTAP_RUN": "mine", "SLURM_JOB_ID": "7"}, "mine"),
        ({"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "2"}, "slurm-7.2"),
        ({"TORCHELASTIC_RUN_ID": "abc"}, "torchrun-abc"),
        ({"TORCHELASTIC_RUN_ID": "none"}, "process-"),
    ],
)
def test_the_run_id_comes_from_the_user_or_the_launcher(runner, variables, run):
    assert runner.play("cuda", "device 0", **variables).run.startswith(run)


@pytest.mark.parametrize(("how", "runs"), [("exported", 2), ("prompt", 2), ("script", 1)])
def test_commands_in_a_shell_are_one_run_only_in_a_preloaded_script(runner, build, how, runs):
    env = runner.environment(**NO_LEAK_CHECK)
    text = f"{shlex.quote(str(build))}/tests/shim/player-cuda device 0\n" * 2 + "true\n"
    if how == "exported":
        text = f"export LD_PRELOAD={shlex.quote(env.pop('LD_PRELOAD'))}\n{text}"
    argv = ["sh"] if how == "prompt" else ["sh", "-c", text]
    subprocess.run(argv, input=text, text=True, env=env, check=True)
    logs = runner.logs()
    assert (len(logs), len({log.run for log in logs})) == (2, runs)


def test_logs_go_to_gputap_logs_by_default(runner):
    runner.run("player-cuda", "device", 0, GPUTAP_OUT="")
    assert [path.suffix for path in (runner.directory / "gputap-logs").iterdir()] == [".gputap"]


def test_the_format_page_and_dump_know_every_record():
    headers = "".join(path.read_text() for path in (host.ROOT / "include/gputap").glob("*.h"))
    page = (host.ROOT / "docs/log-format.md").read_text()
    described = (host.ROOT / "analyzer/read/describe.c").read_text()
    types = re.findall(r"^\tRECORD_(\w+) =\s+(\d+),", headers, re.M)
    assert len(types) > 40
    for name, number in types:
        assert f"| {number} | `{name}` |" in page
        assert f'[RECORD_{name}] = {{"{name.lower()}"' in described
    for name, bit in re.findall(r"^\tFLAG_(\w+) =\s+1 << (\d+),", headers, re.M):
        assert f"| {bit} | `{name}` |" in page
        assert f'"{name.lower()}"' in described
