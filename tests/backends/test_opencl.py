"""The OpenCL backend on real drivers: its plumbing, and the faults that other matmul code has shipped."""

import os
import subprocess
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pytest
from msgspec.structs import replace

from tests.cases import matmul, without_guards
from tests.harness import assert_correct, job_for, missing, target_of
from wdsl import backends, verify
from wdsl.base.errors import UnavailableError
from wdsl.hardware.opencl import discovery, launch, program, timing
from wdsl.hardware.opencl.device import Device
from wdsl.hardware.opencl.discovery import DOT_EXTENSION
from wdsl.hardware.opencl.head_start import HeadStart
from wdsl.hardware.opencl.launch import Chain
from wdsl.hardware.opencl.timing import Timer
from wdsl.model import Backend, Launch
from wdsl.model.data import Constant

opencl = backends.module("opencl")


def case_of(*shape, params=None, **fields):
    return matmul(*shape, backend=Backend("opencl", params=params or {}), **fields)


def constants(a, b):
    return {"a_data": Constant(a), "b_data": Constant(b)}


def outputs(job, runs=1):
    with closing(opencl.prepare(job)) as runnable:
        runnable.load(verify.verifier(job).operands)
        for _ in range(runs):
            runnable.run(1)
            yield without_guards(runnable.read("c"))


def job_or_skip(case, kernel=None, target=None):
    try:
        return job_for(case, kernel, target)
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture
def device():
    with closing(Device(target_of("opencl"))) as opened:
        yield opened


@pytest.fixture
def pocl():
    target_of("opencl")
    found = [target for target in opencl.probe(Backend("opencl")) if "PoCL" in target.versions["opencl"]]
    return found[0] if found else missing("pocl", "it is not installed")


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        ("matvec", case_of(1, 1, 1)),
        ("tiled", case_of(2, 3, 5, "bf16", layout="tt", pad=2, c="f16")),
        ("tiled", case_of(31, 33, 600, "f16", layout="nn", pad=1, beta=0.5, batch=2, params={"split_k": 3})),
        ("tiled", case_of(129, 127, 40, params={"tile_m": 128, "tile_n": 64, "item_m": 8, "item_n": 8})),
        ("tiled_dot", case_of(131, 19, 700, "i8", b="u8", layout="nn")),
        ("tiled_dot", case_of(32, 64, 400, "u8", layout="nt", pad=4)),
        ("tiled_dot", case_of(33, 31, 80, "i8", b="u8", pad=16, alpha=-3.0, beta=2.0, batch=3)),
        ("tiled_blocks", case_of(33, 17, 32, "q5_0", b="bf16", params={"split_k": 4, "buffers": 2})),
        ("tiled_blocks_dot", case_of(64, 45, 160, "q4_1", batch=8, params={"tile_k": 128})),
        ("matvec", case_of(67, 5, 203, "f8_e4m3", layout="nt", params={"pieces_in_flight": 4})),
        ("matvec_blocks", case_of(16, 9, 256, "q2_K", params={"item_m": 2})),
        ("matvec_blocks_dot", case_of(16, 7, 512, "q3_K", batch=2, params={"split_k": 2})),
        (None, case_of(1, 2703360, 1)),
        (None, case_of(1, 1, 1, batch=65536)),
    ],
    ids=lambda value: f"{value.a}-{value.m}x{value.n}x{value.k}" if hasattr(value, "a") else value,
)
def test_edges_strides_and_parameters(kernel, case):
    job_or_skip(case, kernel)
    assert_correct(case, kernel)


@pytest.mark.parametrize(
    ("kernel", "case", "expected"),
    [
        ("matvec", case_of(1, 1, 70000, **constants(1, 1)), 70000),
        (None, case_of(32, 32, 256, "f16", **constants(16, 16)), 65536),
        ("tiled_dot", case_of(1, 1, 2, "u8", b="i8", **constants(255, 127)), 64770),
        ("matvec", case_of(1, 1, 1041, "i8", **constants(127, 127)), 16790289),
        ("matvec_blocks_dot", case_of(1, 1, 32, "q4_1", **constants(1, 2048)), pytest.approx(65536)),
    ],
)
def test_sums_neither_stop_early_nor_overflow(kernel, case, expected):
    (output,) = outputs(job_or_skip(case, kernel))
    assert output.tolist() == [expected] * output.size


def test_every_item_reaches_every_barrier_on_pocl(pocl):
    case = case_of(4, 4, 33, **constants(1, 2))
    assert all((output == 66).all() for output in outputs(job_for(case, "tiled", pocl), runs=100))


def test_block_formats_on_pocl_which_lacks_fp16_and_the_dot_product(pocl):
    assert assert_correct(case_of(19, 1, 256, "iq4_xs"), target=pocl).path == "scalar"


def test_a_buffer_past_the_limit_is_a_skip_with_both_sizes():
    target = target_of("opencl")
    small = replace(target, limits=target.limits | {"buffer_bytes": 128 << 20})
    with pytest.raises(UnavailableError, match=r"134,234,112 bytes .* allows 134,217,728"):
        opencl.prepare(job_for(case_of(8193, 1, 4096), target=small))


@pytest.mark.heavy
def test_offsets_past_32_bits():
    assert_correct(case_of(65537, 1, 32768, "i8"))


def word(device):
    return device.allocate("a word", 4)[0]


def chain_of(device, built, *names, items=1, copies=None):
    steps = [(built, Launch(name, ("x",), (1,), (items,))) for name in names]
    return Chain(device, steps, [{"x": buffer} for buffer in copies or [word(device)]])


def test_device_time_covers_the_whole_chain(device):
    source = """
        kernel void slow(global uint *x) { for (int i = 0; i < 2000000; i++) *x = *x * *x + i; }
        kernel void quick(global uint *x) { *x += 1; }"""
    timer = Timer(device, chain_of(device, program.build(device, source), "slow", "quick"))
    timer.run(1)
    # A busy host can only add to its own clock, so the closest of several runs is the one to judge.
    shares = [each.device_seconds / each.host_seconds for each in map(timer.run, [1] * 10)]
    assert 0.5 < max(shares) < 1.05


def test_a_slow_host_gets_a_head_start_only_under_the_device_clock(device):
    built = program.build(device, "kernel void count(global int *x) { *x += 1; }")
    chain = chain_of(device, built, "count")
    leads = []

    def slow_submit(calls):
        time.sleep(5e-5 * calls)
        return chain(calls)

    def give(self, seconds, give=HeadStart.give):
        leads.append(seconds)
        return give(self, seconds)

    device.target = replace(device.target, type="gpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HeadStart, "give", give)
        patch.setattr(timing, "_LONGEST_LAUNCH_SECONDS", 1)
        for clock in ("host", "device"):
            timer = Timer(device, slow_submit, clock)
            timings = [timer.run(20) for _ in range(6)]
            assert bool(leads) == (clock == "device")
    assert min(leads) > 5e-5
    assert all(0 < each.device_seconds <= 1.05 * each.host_seconds for each in timings)


def test_calls_take_the_copies_in_turn_across_batches(device):
    built = program.build(device, "kernel void count(global int *x) { *x += 1; }")
    copies = device.allocate("the counts", 4, copies=3)
    device.write(copies, np.zeros(1, np.int32))
    timer = Timer(device, chain_of(device, built, "count", copies=copies))
    timer.run(2)
    timer.run(1000)
    assert [device.read(copy, 4).view(np.int32)[0] for copy in copies] == [334, 334, 334]


def test_a_refused_launch_is_named(device):
    source = "kernel __attribute__((reqd_work_group_size(2, 1, 1))) void count(global int *x) { *x += 1; }"
    with pytest.raises(RuntimeError, match="INVALID_WORK_"):
        chain_of(device, program.build(device, source), "count")(1)


def test_a_group_past_the_built_kernels_limit_is_a_skip(device):
    built = program.build(device, "kernel void count(global int *x) { *x += 1; }")
    with pytest.raises(UnavailableError, match=r"work-groups of 1,048,576 .* kernel count \d"):
        chain_of(device, built, "count", items=1 << 20)(1)


def test_a_full_device_is_a_skip_whenever_the_driver_allocates(device, monkeypatch):
    def refuse(*arguments):
        raise cl.MemoryError("MEM_OBJECT_ALLOCATION_FAILURE")

    built, buffer = program.build(device, "kernel void nothing(global int *x) {}"), word(device)
    monkeypatch.setattr(
        launch, "_enqueuer", lambda *_: lambda _: cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE
    )
    with pytest.raises(UnavailableError, match="too little free memory"):
        chain_of(device, built, "nothing")(1)
    monkeypatch.setattr(cl, "enqueue_copy", refuse)
    with pytest.raises(UnavailableError, match="no 4 bytes free"):
        device.write([buffer], np.zeros(1, np.int32))
    monkeypatch.setattr(cl, "Buffer", refuse)
    with pytest.raises(UnavailableError, match="no 8 bytes free"):
        device.allocate("more", 8)


class Altered:
    def __init__(self, original, **changes):
        vars(self).update(changes, _original=original)

    def __getattr__(self, name):
        return getattr(self._original, name)


def test_apples_driver_is_timed_by_the_host(device):
    apple = Altered(device.handle, platform=SimpleNamespace(name="Apple"))
    device.target = discovery._describe("opencl", device.target.index, apple)
    assert job_for(case_of(8, 8, 8), target=device.target).plan.clock == "host"
    built = program.build(device, "kernel void nothing(global int *x) {}")
    timer = Timer(device, chain_of(device, built, "nothing"))
    assert timer.run(3).device_seconds is None


def test_a_driver_before_opencl_1_2_is_left_out(device):
    old, new = (Altered(device.handle, version=f"OpenCL {number} Mesa") for number in ("1.1", "1.2"))
    assert discovery._usable_devices(SimpleNamespace(get_devices=lambda: [old, new])) == [new]


@pytest.mark.parametrize(("version", "options"), [("1.2", []), ("2.1", []), ("3.0", ["-cl-std=CL3.0"])])
def test_only_an_opencl_3_driver_is_asked_for_that_language(version, options):
    handle, target = SimpleNamespace(version=f"OpenCL {version} x"), SimpleNamespace(features=[DOT_EXTENSION])
    assert program._language_options(SimpleNamespace(handle=handle, target=target)) == options


@pytest.mark.parametrize(
    ("status", "accelerated", "path"), [(0, 1, "int_dot"), (0, 0, "scalar"), (-30, 0, "int_dot")]
)
def test_a_gpu_that_emulates_the_dot_product_takes_scalar(device, monkeypatch, status, accelerated, path):
    def answer(handle, question, size, flags, returned):
        flags[0] = accelerated
        return status

    monkeypatch.setattr(discovery, "loader", lambda: SimpleNamespace(clGetDeviceInfo=answer))
    gpu = Altered(device.handle, type=cl.device_type.GPU, extensions=DOT_EXTENSION)
    target = discovery._describe("opencl", 0, gpu)
    assert {job_for(case_of(4096, n, 4096, "q8_0"), target=target).plan.path for n in (4, 488)} == {path}


def test_a_buffer_is_filled_to_its_end(device):
    [buffer], pattern = device.allocate("a buffer", 1000), np.arange(7, dtype=np.uint8)
    device.fill(buffer, 1000, pattern)
    assert np.array_equal(device.read(buffer, 1000), np.resize(pattern, 1000))


def test_a_damaged_cache_entry_is_rebuilt(device, tmp_path, monkeypatch):
    monkeypatch.setenv("WDSL_CACHE", str(tmp_path))
    source = "kernel void nothing(global int *x) {}"
    program.build(device, source)
    for entry in tmp_path.glob("opencl/*"):
        entry.write_bytes(b"not a program")
    assert program.build(device, source).kernel_names == "nothing"


def test_a_cached_binary_that_the_driver_refuses_is_replaced(device, tmp_path, monkeypatch):
    monkeypatch.setenv("WDSL_CACHE", str(tmp_path))
    source = "kernel void nothing(global int *x) {}"
    with pytest.raises((cl.Error, program.BuildError)):
        program.build(device, source, edit_binary=lambda binary: b"not a program")
    assert program.build(device, source, edit_binary=bytes).kernel_names == "nothing"
    assert b"not a program" not in [entry.read_bytes() for entry in tmp_path.glob("opencl/*")]


def test_no_driver_is_a_skip_that_says_how_to_get_one(tmp_path):
    script = "from wdsl.hardware.opencl import discovery; discovery._INTEL_RUNTIMES = (); discovery.devices()"
    environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
    environment["OCL_ICD_VENDORS"] = str(tmp_path)
    ran = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "UnavailableError: no OpenCL device: install" in ran.stderr
