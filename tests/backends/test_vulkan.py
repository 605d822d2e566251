"""Faults that other matmul code has shipped, and the plumbing under the Vulkan kernels."""

import dataclasses
import hashlib
import os
import subprocess
import sys
from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.cases import matmul, without_guards
from tests.harness import assert_correct, job_for, target_of
from wdsl import backends, verify
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend
from wdsl.model.data import Constant

PATHS = ["scalar", "int_dot", "coopmat"]


@pytest.fixture(autouse=True)
def target():
    return target_of("vulkan")


def case_on(path, *arguments, params=None, **fields):
    """Skips where the device lacks the path."""
    if path in ("int_dot", "coopmat") and path not in target_of("vulkan").features:
        pytest.skip(f"this device has no {path}")
    return matmul(*arguments, backend=Backend("vulkan", path=path, params=params or {}), **fields)


def loaded(job):
    runnable = backends.module("vulkan").prepare(job)
    runnable.load(verify.verifier(job).operands)
    return closing(runnable)


def output_of(case, kernel=None):
    with loaded(job_for(case, kernel)) as runnable:
        runnable.run(1)
        return set(without_guards(runnable.read("c")).tolist())


def constants(a, b):
    return {"a_data": Constant(a), "b_data": Constant(b)}


@pytest.mark.parametrize(
    ("kernel", "path", "a"),
    [
        ("vector", "scalar", "f32"),
        ("tiled", "scalar", "f32"),
        ("dot_tiled", "int_dot", "i8"),
        ("coop_shared", "coopmat", "f16"),
    ],
)
def test_a_long_k_is_summed_to_its_end(kernel, path, a):
    assert output_of(case_on(path, 1, 1, 70000, a, **constants(1, 1)), kernel) == {70000}


@pytest.mark.parametrize("path", ["scalar", "coopmat"])
def test_f16_is_summed_in_f32(path):
    assert output_of(case_on(path, 32, 32, 256, "f16", **constants(16, 16))) == {65536}


@pytest.mark.parametrize("kernel", ["dot_vector", "dot_tiled"])
def test_the_sum_of_an_activation_block_may_pass_f16(kernel):
    (value,) = output_of(case_on("int_dot", 1, 1, 32, "q4_1", **constants(1, 2048)), kernel)
    assert value == pytest.approx(65536, rel=1e-6)


@pytest.mark.parametrize("path", PATHS)
def test_integers_do_not_pass_through_floats(path):
    assert output_of(case_on(path, 2, 2, 1041, "i8", **constants(127, 127))) == {16790289}


def test_mixed_signs_do_not_saturate():
    assert output_of(case_on("int_dot", 1, 1, 2, "u8", b="i8", **constants(255, 127))) == {64770}


@pytest.mark.parametrize(
    ("layout", "path"), [("nn", "scalar"), ("tt", "scalar"), ("nt", "coopmat"), ("tn", "coopmat")]
)
def test_strides_and_batches(layout, path):
    assert_correct(
        case_on(path, 33, 17, 40, "f16", layout=layout, pad=8, batch=3, c="f16", alpha=2.0, beta=-1.0)
    )


@pytest.mark.parametrize("n", [2, 3, 9])
def test_each_width_of_the_vector_kernel_and_the_first_past_it(n):
    assert_correct(case_on("scalar", 16, n, 256, "q4_0"))


@pytest.mark.parametrize("path", PATHS)
def test_a_split_k_with_empty_shares(path):
    assert_correct(case_on(path, 31, 15, 160, "q5_1", params={"split_k": 8}, batch=2, beta=1.0, c="bf16"))


def test_more_workgroups_than_a_grid_holds():
    assert output_of(case_on("scalar", 1, 2703360, 1, params={"tile_n": 32}, **constants(3, 5))) == {15}
    assert output_of(case_on("scalar", 1, 1, 1, batch=65537, **constants(3, 5))) == {15}


def test_the_tiles_of_a_small_gpu(target):
    limits = {"shared_bytes": 16384, "invocations": 128, "groups": 3}
    small = replace(target, type="gpu", vendor="arm", limits=target.limits | limits)
    assert_correct(case_on("int_dot", 129, 33, 128, "q8_0"), target=small)


@pytest.mark.parametrize("shape", [(8193, 1, 4096), (65537, 1, 32768)])
def test_a_buffer_past_the_limit_is_a_skip_with_both_numbers(target, shape):
    limited = replace(target, memory_bytes=0, limits=target.limits | {"buffer_bytes": 2**27})
    with pytest.raises(UnavailableError, match=f"a takes {4 * shape[0] * shape[2]:,} bytes.*134,217,728"):
        backends.module("vulkan").prepare(job_for(case_on("scalar", *shape), target=limited))


@pytest.mark.parametrize("width", [128, 512])
def test_other_subgroup_sizes(target, width):
    """Not on path coopmat: lavapipe has none with 4 lanes, and with 16 crashes on the simplest shader."""
    if "llvmpipe" not in target.name:
        pytest.skip("only lavapipe's subgroup size can be set")
    script = f"""
from tests.backends.test_vulkan import *
target = target_of("vulkan")
assert target.limits["subgroup_size"] == {width // 32}, target.limits
assert_correct(case_on("scalar", 64, 45, 128, batch=8))
assert_correct(case_on("int_dot", 64, 1, 128, "q4_0", batch=8))
"""
    environment = os.environ | {"LP_NATIVE_VECTOR_WIDTH": str(width)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_cold_calls_take_every_copy_in_turn(target):
    case = case_on("scalar", 8, 1, 64, cache="cold", beta=1.0, **constants(1, 1))
    job = job_for(case, target=replace(target, cache_bytes=3 * case.input_bytes // 2))
    assert job.plan.copies == 3
    with loaded(job) as runnable:
        before = without_guards(runnable.read("c"))
        for calls in (2, 2, 1000):
            runnable.run(calls)
        assert without_guards(runnable.read("c")) - before == pytest.approx(1004 * 64)


def test_device_time_covers_the_whole_chain():
    with loaded(
        job_for(case_on("int_dot", 1, 8, 32768, "q8_0", params={"split_k": 4}), "dot_tiled")
    ) as runnable:
        assert runnable.plan.details["passes"] == "quantize, dot_tiled.i8_f32, reduce.f32"
        timings = [runnable.run(20) for _ in range(5)]
    assert 0.5 < max(timing.device_seconds / timing.host_seconds for timing in timings) <= 1.01


def test_the_plan_hashes_the_modules_of_every_pass():
    from wdsl.hardware.vulkan.spirv import bundled_module

    with loaded(job_for(case_on("scalar", 5, 1, 64, params={"split_k": 2}))) as runnable:
        code = bundled_module("vector.f32_f32").code + bundled_module("reduce.f32").code
        assert runnable.plan.kernel_sha256 == hashlib.sha256(code).hexdigest()


def test_timestamps_of_different_submissions_are_compared_only_if_calibrated(monkeypatch):
    from wdsl.hardware.vulkan.timing import SUBMISSION_DISPATCHES

    with loaded(job_for(case_on("scalar", 5, 1, 7))) as runnable:
        for calibrated in (True, False):
            monkeypatch.setattr(runnable.memory.device, "clock_spans_submissions", calibrated)
            one, two = runnable.run(1), runnable.run(SUBMISSION_DISPATCHES + 1)
            assert one.device_seconds != one.host_seconds
            assert (two.device_seconds != two.host_seconds) == calibrated


def test_timestamps_have_a_period_and_wrap():
    from wdsl.hardware.vulkan.timing import seconds_between

    assert seconds_between(2**36 - 1, 9, 36, 52.0833) == pytest.approx(520.833e-9)


def test_a_long_product_is_cut_into_bounded_submissions():
    from wdsl.hardware.vulkan.pipeline import Dispatch
    from wdsl.hardware.vulkan.timing import SUBMISSION_OPERATIONS, in_parts, submissions_of

    parts = list(in_parts(Dispatch(None, None, (1000, 1, 1), operations=10 * SUBMISSION_OPERATIONS), 65535))
    assert [g for part in parts for g in range(part.push_word, part.push_word + part.groups[0])] == [
        *range(1000)
    ]
    for submission in submissions_of(parts * 2):
        assert 0 < sum(part.operations for part in submission) <= SUBMISSION_OPERATIONS


def test_a_lost_device_fails_its_case_and_the_next_runs(monkeypatch):
    from wdsl.hardware.vulkan.loader import VulkanError, vk

    class Losing:
        def __getattr__(self, name):
            return getattr(library, name)

        def vkWaitForFences(self, *arguments):
            library.vkWaitForFences(*arguments)
            return vk.VK_ERROR_DEVICE_LOST

    library, case = vk.lib, case_on("scalar", 5, 1, 7)
    with loaded(job_for(case)) as runnable, monkeypatch.context() as patch:
        patch.setattr(vk, "lib", Losing())
        with pytest.raises(VulkanError, match="device was lost"):
            runnable.run(1)
    assert_correct(case)


def test_a_validation_message_raises(target):
    if os.environ.get("WDSL_VULKAN_VALIDATE") != "1":
        pytest.skip("validation is off")
    from wdsl.hardware.vulkan.loader import VulkanError
    from wdsl.hardware.vulkan.scope import Scope

    with closing(Scope(target)) as scope, pytest.raises(VulkanError, match="usage"):
        scope.create("Buffer", size=16, usage=0)


def test_the_barriers_leave_no_hazard_and_the_layers_would_see_one():
    if os.environ.get("WDSL_VULKAN_VALIDATE") != "1":
        pytest.skip("validation is off")
    script = """
from tests.backends.test_vulkan import *
from wdsl.hardware.vulkan import loader, timing
case = case_on("int_dot", 9, 5, 256, "i8", layout="nt", beta=1.0, params={"split_k": 2})
assert_correct(case)
timing._shader_barrier = lambda commands: None
with pytest.raises(loader.VulkanError, match="(?i)hazard"):
    assert_correct(case)
"""
    settings = ("VALIDATE_SYNC", "SYNCVAL_SHADER_ACCESSES_HEURISTIC")
    environment = os.environ | {f"VK_KHRONOS_VALIDATION_{name}": "true" for name in settings}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_a_refused_submission_waits_for_those_before_it(target, monkeypatch):
    from wdsl.hardware.vulkan.loader import checked, vk
    from wdsl.hardware.vulkan.scope import Scope

    class Full:
        def vkQueueSubmit(self, *arguments):
            calls.append("submit")
            return vk.VK_ERROR_OUT_OF_DEVICE_MEMORY if len(calls) > 1 else library.vkQueueSubmit(*arguments)

        def vkDeviceWaitIdle(self, handle):
            calls.append("wait")
            return library.vkDeviceWaitIdle(handle)

    library, calls = vk.lib, []
    with closing(Scope(target)) as scope, monkeypatch.context() as patch:
        submissions = [scope.record(lambda commands: None) for _ in range(2)]
        patch.setattr(vk, "lib", Full())
        with pytest.raises(UnavailableError, match="too little free memory"), checked():
            scope.device.execute(submissions)
    assert calls == ["submit", "submit", "wait"]


def test_memory_comes_from_a_heap_that_holds_it(target, monkeypatch):
    from wdsl.hardware.vulkan.memory import VulkanMemory

    with closing(VulkanMemory(target)) as memory:
        adapter = memory.device.adapter
        small = tuple(kind._replace(heap_bytes=1 << 20) for kind in adapter.memory_types)
        monkeypatch.setattr(memory.device, "adapter", dataclasses.replace(adapter, memory_types=small))
        with pytest.raises(UnavailableError, match=r"no memory heap .* holds 2,097,152 bytes"):
            memory.allocate("a", 2 << 20)


def test_what_the_extensions_tell_reaches_the_target(target, monkeypatch):
    from wdsl.hardware.vulkan import discovery, extensions
    from wdsl.hardware.vulkan.loader import vk

    if "vulkan_1_3" not in target.features:
        pytest.skip("this device is older than Vulkan 1.3")
    handle, properties = discovery.adapters()[target.index].handle, extensions.properties
    monkeypatch.setattr(vk, "vkEnumerateDeviceExtensionProperties", lambda *_: [])
    for accelerated in (0, 1):
        told = {"buffer_size_low": 4096, "buffer_size_high": 0, "accelerates_signed_dot": accelerated}
        monkeypatch.setattr(extensions, "properties", lambda *asked, told=told: properties(*asked) | told)
        described = discovery._describe(0, handle).target
        assert {"int_dot", "full_subgroups", "maintenance4"} <= set(described.features)
        assert ("emulated_int_dot" in described.features) != accelerated
        assert described.limits["buffer_bytes"] == 4096


def test_a_device_before_vulkan_1_2_is_never_opened(target):
    from wdsl.hardware.vulkan.scope import Scope

    with pytest.raises(UnavailableError, match=r"lacks Vulkan 1\.2"):
        Scope(replace(target, features=()))


@pytest.mark.parametrize(
    ("least", "most", "subgroups", "stages", "pinned"),
    [(8, 32, 64, 0x20, True), (32, 32, 64, 0x20, False), (4, 32, 64, 0, False), (8, 32, 16, 0x20, False)],
)
def test_a_subgroup_size_is_pinned_where_it_varies_and_may_be(target, least, most, subgroups, stages, pinned):
    from wdsl.hardware.vulkan.discovery import needs_pinning

    limits = {"subgroup_size": 32, "invocations": 1024}
    gpu = replace(target, features=("subgroup_size_control",), limits=limits)
    assert needs_pinning(gpu, least, most, subgroups, stages) == pinned


def test_cooperative_pipelines_alone_name_their_subgroup_size(target, monkeypatch):
    from wdsl.hardware.vulkan.loader import vk
    from wdsl.hardware.vulkan.scope import Scope

    def create(device, cache, count, description, allocator, create=vk.vkCreateComputePipelines):
        required = vk.ffi.cast(
            "VkPipelineShaderStageRequiredSubgroupSizeCreateInfo*", description.stage.pNext
        )
        sizes.append(required.requiredSubgroupSize if required else None)
        return create(device, cache, count, description, allocator)

    case, sizes = case_on("coopmat", 33, 17, 40, "f16", b="f32", params={"split_k": 1}), []
    with closing(Scope(target)) as scope:
        pinning = dataclasses.replace(scope.device.adapter, pins_subgroup_size=True)
    monkeypatch.setattr(scope.device, "adapter", pinning)
    monkeypatch.setattr(vk, "vkCreateComputePipelines", create)
    assert_correct(case)
    assert sizes == [None, target.limits["subgroup_size"]]


def test_component_types_have_their_names_or_keep_their_number():
    from wdsl.hardware.vulkan.extensions import named

    row = named(
        {"a": 1000491002, "b": 1000141000, "c": 77, "result": 1000491003, "scope": 2, "saturating": 1}
    )
    assert list(row.values()) == ["f8_e4m3", "bf16", "OTHER(77)", "f8_e5m2", "workgroup", True]


def refusal_in_a_new_process(**variables):
    script = "from wdsl.backends import vulkan; vulkan.probe(None)"
    environment = os.environ | {"WDSL_VULKAN_VALIDATE": "0"} | variables
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    return done.stderr.splitlines()[-1]


def test_no_driver_is_a_skip_that_says_how_to_get_one(tmp_path):
    refusal = refusal_in_a_new_process(VK_DRIVER_FILES=str(tmp_path), VK_ICD_FILENAMES=str(tmp_path))
    assert "UnavailableError: the Vulkan loader finds no device; install" in refusal


def test_no_loader_is_a_skip_that_says_how_to_get_one(tmp_path):
    (tmp_path / "vulkan.py").write_text("raise OSError('as the binding does without a loader')")
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert "UnavailableError: no Vulkan loader" in refusal_in_a_new_process(PYTHONPATH=search_path)
