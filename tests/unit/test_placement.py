"""A library's threads get a core each while they are timed."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from wdsl.base.host import allowed_cores
from wdsl.model import Timing
from wdsl.runner.workers.placement import Placement

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(allowed_cores()) < 2, reason="needs Linux and two cores"
)


def work():
    """The CPUs that this thread may run on."""
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    return os.sched_getaffinity(0)


def cpus_in_second_run(on_helper):
    seen = []

    def run(calls):
        seen[:] = work(), on_helper()
        return Timing(1.0)

    with closing(Placement(run, 2)) as placement:
        placement.run(1)
        placement.run(1)
    return seen


def test_a_lasting_pool_is_spread_and_then_set_free():
    allowed = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1) as pool:
        caller, helper = cpus_in_second_run(lambda: pool.submit(work).result())
        assert not caller & helper
        assert work() == pool.submit(work).result() == allowed


def test_threads_that_each_call_starts_are_not_trapped_on_the_callers_core():
    def on_new_thread():
        with ThreadPoolExecutor(1) as pool:
            cpus = pool.submit(work).result()
        time.sleep(0.05)  # The system lists a thread for a moment after it is joined.
        return cpus

    assert cpus_in_second_run(on_new_thread) == 2 * [os.sched_getaffinity(0)]


def test_threads_that_are_bound_already_stay_so():
    allowed = os.sched_getaffinity(0)
    with ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {min(allowed)})) as pool:
        assert cpus_in_second_run(lambda: pool.submit(work).result()) == [allowed, {min(allowed)}]
