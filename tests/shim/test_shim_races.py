"""Orders of events that a real driver allows and the simulator never produces."""

import signal

import pytest
from shim_support import NO_LEAK_CHECK, R

SLOW_LIBRARY = "tests/shim/libslow-library.so"


def race(runner, *arguments, **options):
    runner.run("races", *arguments, **options)
    return runner.log()


@pytest.mark.parametrize("scene", ["blocked-mark", "destroy-under-mark"])
def test_a_mark_that_blocks_holds_up_only_its_own_stream(runner, scene):
    race(runner, scene).assert_marks_are_read()


def test_a_fork_gets_past_a_collector_that_is_stuck_in_the_driver(runner):
    race(runner, "fork").assert_marks_are_read()


def test_a_first_call_can_race_one_from_a_librarys_constructor(runner, build):
    log = race(runner, "constructor", build / "tests/shim/libracing-plugin.so")
    assert [call.name for call in log.calls] == ["cuCtxSynchronize"] * 3


def test_a_driver_first_called_by_a_destructor_is_not_called_once_it_is_gone(runner, build):
    plugin = build / "tests/shim/libracing-plugin.so"
    assert runner.run("loader", "unload", plugin) == "3\n" * 2
    assert [call.name for call in runner.log().calls] == ["cuCtxSynchronize"] * 2


def test_a_kernels_handle_may_come_back_before_its_unload_returns(runner):
    launches = race(runner, "unload").of(R.RECORD_LAUNCH)
    assert [launch.kernel.text for launch in launches] == ["first", "second"]


@pytest.mark.parametrize("scene", ["destroy", "release"])
def test_a_contexts_handle_may_come_back_before_its_end_returns(runner, scene):
    first, second = race(runner, scene).of(R.RECORD_LAUNCH)
    assert first.stream.context is not second.stream.context


@pytest.mark.parametrize(("scene", "launches"), [("after-close", 3), ("only-after-close", 2)])
def test_calls_after_the_close_are_in_the_log(runner, scene, launches):
    log = race(runner, scene, RACING_AT_EXIT=1)
    assert len(log.of(R.RECORD_LAUNCH)) == launches
    assert log.records[-1].type == R.RECORD_END
    assert [path.suffix for path in runner.out.iterdir()] == [".gputap"]


def test_a_driver_that_has_shut_down_gets_only_the_programs_calls(runner):
    log = race(runner, "shut-down")
    assert len(log.of(R.RECORD_LAUNCH)) == 2
    log.assert_marks_are_read()


def test_threads_that_outlive_the_close_lose_no_call_and_let_the_process_end(runner):
    returned = len(runner.run("races", "exit-under-polls", RACING_AT_EXIT=1))
    log = runner.log()
    assert len(log.of(R.RECORD_LAUNCH)) == 101
    assert returned <= len(log.of(R.RECORD_SYNC)) + log.lost(R.LOSS_RING_FULL) <= returned + 2


def test_a_lookup_leads_to_the_very_function_that_the_driver_gave(runner):
    assert runner.run("races", "lookups").split() == ["10", "11", "12", "10"]
    log = runner.log()
    assert (len(log.calls), log.lost(R.LOSS_UNHOOKED)) == (3, 1)


def test_a_capture_that_began_unseen_gets_no_mark_and_no_question(runner):
    log = race(runner, "unseen-capture")
    assert log.of(R.RECORD_LAUNCH) and not log.of(R.RECORD_MARK)


def test_exit_handlers_are_recorded_and_get_signals_when_the_last_thread_ends(runner):
    script = "at_exit 1 device 0 kernel 0 9 sync 0 terminate end device 0 end_main_thread"
    log = runner.play("cuda", script, status=-signal.SIGTERM)
    assert len(log.of(R.RECORD_LAUNCH)) == 1


def test_a_fork_waits_for_nvml_to_load(runner):
    (runner.directory / "libnvidia-ml.so.1").symlink_to(runner.build / SLOW_LIBRARY)
    path = f"{runner.directory}:{runner.build / 'tests/sim'}"
    runner.play("cuda", "device 0 fork 1 end", LD_LIBRARY_PATH=path, **NO_LEAK_CHECK)


def test_a_fork_waits_for_cupti_to_load(runner):
    variables = {"GPUTAP_DETAIL": "all", "GPUTAP_CUPTI": runner.build / SLOW_LIBRARY}
    runner.play(
        "cuda", "device 0 sleep_ms 90 fork 1 end", GPUTAP_DELAY="30ms", **variables, **NO_LEAK_CHECK
    )
