"""A pytest plugin for `tools/test --tsan`: the tests that cannot pass under TSan, and why."""

import re

import pytest

# These are not run.
LEFT_OUT = {
    "TSan has a thread of its own, so the program's is never the last": "last_thread",
    "TSan writes a file as it starts": r"test_a_limit_on_the_size_of_files\[0\]",
}
# These run, and a report from one is a failure, but what they assert may not hold.
SLOWED = {}


def reason_for(item, table):
    return next((why for why, names in table.items() if re.search(names, item.nodeid)), None)


def pytest_collection_modifyitems(items):
    for item in items:
        if why := reason_for(item, LEFT_OUT):
            item.add_marker(pytest.mark.skip(reason=why))
        elif why := reason_for(item, SLOWED):
            item.add_marker(pytest.mark.xfail(reason=why, raises=AssertionError))
