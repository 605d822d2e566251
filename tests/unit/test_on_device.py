import numpy as np
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import job_for
from wdsl.backends.on_device import Layout, OnDevice
from wdsl.hardware.cpu.memory import HostMemory
from wdsl.model.tensors import GUARD_BYTES

JOB = job_for(matmul(1, 1, 1, backend="numpy"))


def floats(*values):
    return np.array(values, np.float32)


def test_only_the_same_read_only_weights_stay_on_the_device():
    laid_out = []

    def doubled(a):
        laid_out.append(a[0])
        return 2 * a

    runnable = OnDevice(JOB, HostMemory(), {"a": Layout(4, doubled)})
    first, second, changing, b = floats(1), floats(2), floats(0), floats(9)
    first.flags.writeable = second.flags.writeable = b.flags.writeable = False
    for step, a in enumerate([first, first, second, first, changing, changing, first]):
        changing[0] = step
        runnable.overwrite(b=floats(step))
        runnable.load({"a": a, "b": b})
        assert (runnable.read("a")[0], runnable.read("b")[0]) == (2 * a[0], 9)
    assert laid_out == [1, 2, 1, 4, 5, 1]


def test_copies_have_their_own_inputs_and_share_the_output_and_scratch():
    job = replace(JOB, plan=replace(JOB.plan, copies=3, scratch={"sums": 8}))
    runnable = OnDevice(job, HostMemory())
    runnable.overwrite(b=floats(7))
    addresses = {name: {copy[name].ctypes.data for copy in runnable.copies} for name in runnable.copies[0]}
    assert {name: len(each) for name, each in addresses.items()} == {"a": 3, "b": 3, "c": 1, "sums": 1}
    assert addresses["c"] == {runnable.read("c").ctypes.data + GUARD_BYTES}
    assert [copy["b"].view(np.float32)[0] for copy in runnable.copies] == [7, 7, 7]


def test_a_b_that_its_layout_shrank_reads_back_as_it_was_given():
    runnable = OnDevice(JOB, HostMemory(), {"b": Layout(2, lambda b: b.astype(np.float16))})
    given = floats(1.0001)
    runnable.overwrite(b=given)
    given[0] = 0
    assert runnable.read("b").tolist() == floats(1.0001).tolist()
