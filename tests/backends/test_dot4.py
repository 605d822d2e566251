import pytest
from msgspec.structs import replace

from tests.harness import assert_correct, checks, job_for, target_of
from wdsl.base.errors import UnavailableError
from wdsl.model import Backend, Dot4


@pytest.mark.parametrize("variant", ["alu", "emulated", "khr", "amd", "nvidia"])
@pytest.mark.parametrize("backend", ["opencl", "vulkan"])
def test_variant(backend, variant):
    target = target_of(backend)
    extension = "cl_khr_integer_dot_product" if backend == "opencl" else "int_dot"
    runs = {"khr": extension in target.features, "nvidia": backend == "opencl" and target.vendor == "nvidia"}
    runs["amd"] = backend == "opencl" and target.vendor == "amd" and "gfx11" in target.name
    if not runs.get(variant, True):
        pytest.skip(f"{target.name} has no {variant} variant")
    for lanes, steps in [(1, 1), (3001, 77)]:
        plan = assert_correct(Dot4(backend=Backend(backend), variant=variant, lanes=lanes, steps=steps))
    assert list(plan.details.values()) == ["listed" if extension in target.features else "not listed"]


@pytest.mark.parametrize("variant", ["alu", "emulated", "nvidia"])
def test_variant_on_cuda(variant):
    assert_correct(Dot4(backend=Backend("cuda"), variant=variant, lanes=3001, steps=77))


def test_a_variant_that_does_not_build_is_skipped_with_the_first_error():
    target = target_of("opencl")
    if target.vendor == "amd" and target.type == "gpu":
        pytest.skip("the amd variant may build here")
    job = job_for(
        Dot4(backend=Backend("opencl"), variant="amd"), target=replace(target, vendor="amd", type="gpu")
    )
    with pytest.raises(UnavailableError, match=r"^it does not build: [^\n]*error[^\n]*sudot4[^\n]*$"):
        checks(job)


def test_vulkan_dispatches_a_long_grid_in_parts():
    target = target_of("vulkan")
    narrow = replace(target, limits=target.limits | {"groups": 3})
    assert_correct(Dot4(backend=Backend("vulkan"), variant="alu", lanes=2000, steps=5), target=narrow)


def test_the_longest_chain_that_a_software_vulkan_device_is_given_runs_whole():
    assert_correct(Dot4(backend=Backend("vulkan"), variant="alu", lanes=8, steps=65_000))
