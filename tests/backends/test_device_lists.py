"""The real drivers' devices, altered to pass for GPUs that are not here."""

from types import SimpleNamespace

import pyopencl as cl
import pytest
from msgspec.structs import replace

import wdsl
from tests.backends.test_opencl import Altered
from tests.harness import target_of
from wdsl.backends.opencl import proof
from wdsl.hardware.opencl import discovery


def test_opencl_ranks_a_discrete_gpu_above_an_integrated_one_with_more_extensions(monkeypatch):
    real = discovery.devices()[target_of("opencl").index]
    integrated, discrete = (
        Altered(real, type=cl.device_type.GPU, host_unified_memory=unified, extensions=extensions)
        for unified, extensions in [(1, "cl_khr_fp16 cl_khr_fp64"), (0, "cl_khr_fp64")]
    )
    software = Altered(real, type=cl.device_type.CPU)
    monkeypatch.setattr(cl, "get_platforms", lambda: ["a platform"])
    monkeypatch.setattr(discovery, "_usable_devices", lambda platform: [software, integrated, discrete])
    assert discovery.devices.__wrapped__()[0] is discrete


@pytest.mark.parametrize(("capability", "kib"), [(86, 99), (101, 227), (103, 227), (110, 227), (120, 99)])
def test_tensor_cores_get_their_generations_shared_memory(monkeypatch, capability, kib):
    monkeypatch.setattr(proof, "_is_exact", lambda *_: True)
    target = replace(target_of("opencl"), limits={"compute_capability": capability})
    assert proof.with_proved_features(target).limits["ptx_shared_bytes"] == kib << 10


def test_vulkans_microscaling_types_have_names():
    target_of("vulkan")
    from wdsl.hardware.vulkan.extensions import named

    row = {"b": 0, "c": 1, "result": 1, "scope": 3, "saturating": 0}
    names = [named(row | {"a": 1000672000 + place})["a"] for place in range(5)]
    assert names == ["f6_e2m3", "f6_e3m2", "f4_e2m1", "e8m0", "mxint8"]


def test_no_vulkan_case_runs_on_a_device_that_ggmls_variable_hides(monkeypatch, ggml_vulkan):
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "99")
    workload = wdsl.loads("matmul x { shape = 8x8x32; backend = [vulkan, ggml(device = vulkan)] }")
    reasons = [row.reason for row in wdsl.plan_rows(workload)]
    assert reasons == 2 * ["GGML_VK_VISIBLE_DEVICES=99 leaves no Vulkan device"]


def test_ggml_is_given_the_loaders_number_of_a_renumbered_device(monkeypatch, ggml_vulkan):
    from wdsl.backends.peers.ggml import vulkan as ggml
    from wdsl.hardware.vulkan import discovery as vulkan

    def start(build):
        raise LookupError(ggml.os.environ["GGML_VK_VISIBLE_DEVICES"])

    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "2,3")
    monkeypatch.setattr(vulkan, "adapters", lambda: [SimpleNamespace(loader_index=3)])
    monkeypatch.setattr(ggml, "_start", start)
    job = SimpleNamespace(case=None, plan=SimpleNamespace(path=None), target=replace(ggml_vulkan, index=0))
    with pytest.raises(LookupError, match="3"):
        ggml.VulkanDevice(None, job)


def test_a_record_does_not_hold_a_devices_uuid():
    assert target_of("vulkan").uuid
    record = wdsl.run(wdsl.loads("matmul x { shape = 8x8x8; rounds = 1; reps = 1; backend = vulkan }"))
    assert [device.uuid for device in record.environment.devices] == [""]
