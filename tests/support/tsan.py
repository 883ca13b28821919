"""A pytest plugin for `tools/test --tsan`: the tests that cannot pass under TSan, and why."""

import re

import pytest

# These are not run.
LEFT_OUT = {
    "TSan has a thread of its own, so the program's is never the last": "last_thread",
    "TSan aborts when a fork's child gives a new thread an old one's stack": "child_of_a_recording",
    "/bin/sh crashes with TSan preloaded": "test_the_simulator_is_not_taken_for_a_gpu",
    "TSan writes a file as it starts": r"test_a_limit_on_the_size_of_files\[0\]",
}
# These run, and a report from one is a failure, but what they assert may not hold.
SLOWED = {
    "TSan slows the engine and spends the marks' budget, so times are not the planted ones": (
        r"e2e/test_(diff|engine|findings|waits)\.py|test_what_was_not_timed_is_not_drawn"
        r"|test_tables_agree_with_the_report|test_arrows_lead_from_copies"
        r"|test_one_kernel_is_enough|test_loading_a_model_leaves_credit|test_marks_are_rationed"
        r"|test_samples_stand_for_the_modules"
    ),
    "TSan's shadow memory takes page faults too": "test_page_faults",
}


def reason_for(item, table):
    return next((why for why, names in table.items() if re.search(names, item.nodeid)), None)


def pytest_collection_modifyitems(items):
    for item in items:
        if why := reason_for(item, LEFT_OUT):
            item.add_marker(pytest.mark.skip(reason=why))
        elif why := reason_for(item, SLOWED):
            item.add_marker(pytest.mark.xfail(reason=why, raises=AssertionError))
