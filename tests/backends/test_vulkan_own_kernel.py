"""The bundled example of a user's kernel, as it is and with the mistakes that people make."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import checks, job_for, missing, target_of
from tests.layers import saved_ids
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.catalog import read_manifest
from wdsl.model import Backend, Job
from wdsl.planning.lower import lower


@pytest.fixture
def directory(tmp_path):
    if not shutil.which("glslang"):
        missing("glslang", "it is not on PATH")
    for name in ("vulkan.toml", "vulkan.comp"):
        shutil.copy(bundled("workloads", "own-kernel", name), tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def faults(directory, tile=8, without=()):
    backend, target = Backend("vulkan", kernel="vulkan.toml", params={"tile": tile}), target_of("vulkan")
    target = replace(target, features=tuple(name for name in target.features if name not in without))
    case = matmul(33, 17, 45, backend=backend, pad=3, batch=2)
    plan = lower(case, target, read_manifest(directory / "vulkan.toml"))
    _, exact, bounded = checks(Job(case, plan, target, str(directory)))
    return [check.fault for check in (exact, bounded) if check.fault]


def use_spirv(directory, *options):
    subprocess.run(["glslang", "-V", *options, "-o", "mine.spv", "vulkan.comp"], cwd=directory, check=True)
    edit(directory / "vulkan.toml", "vulkan.comp", "mine.spv")


@pytest.mark.parametrize("tile", [8, 16])
def test_the_example_is_right(directory, tile):
    assert faults(directory, tile) == []


def test_spirv_needs_no_compiler_and_glsl_says_that_it_does(directory, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="needs glslang on PATH"):
        patch.setenv("PATH", "")
        faults(directory)
    use_spirv(directory)
    monkeypatch.setenv("PATH", "")
    assert faults(directory) == []


@pytest.mark.parametrize("mistake", ["row < m - 1 && column < n", "row <= m && column < n"])
def test_an_off_by_one_at_the_edge_is_wrong(directory, mistake):
    edit(directory / "vulkan.comp", "row < m && column < n", mistake)
    assert faults(directory)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("vulkan.comp", "float sum = 0;", "float sum = zero;", r"vulkan\.comp:23: 'zero' : undeclared"),
        ("vulkan.comp", "binding = 2", "binding = 5", "only bindings 0"),
        (
            "vulkan.comp",
            "uint ldc = 1",
            "uint ldc = 1;\nlayout(constant_id = 9) const uint tiles = 1",
            "tiles",
        ),
        ("vulkan.comp", "readonly buffer B { float b[]; }", "uniform B { float b[9]; }", "storage buffers"),
        (
            "vulkan.comp",
            "shared float",
            "layout(push_constant) uniform P { uint p, q; };\nshared float",
            "push",
        ),
        ("vulkan.toml", "\ngroups =", "\n# groups =", "needs `groups`"),
        ("vulkan.toml", "\ngroups = [", "\ngroups = [1, ", "one to three positive sizes"),
        ("vulkan.toml", "vulkan.comp", "gone.comp", "cannot read the kernel"),
    ],
)
def test_mistakes_are_named(directory, name, old, new, message):
    edit(directory / name, old, new)
    with pytest.raises(InputError, match=message):
        faults(directory)


def test_a_workgroup_is_checked_along_each_axis_and_for_whole_subgroups():
    target, case = target_of("vulkan"), matmul(8, 8, 8, backend="vulkan")
    from wdsl.backends.vulkan.own_kernel import require_group_size

    job = Job(case, lower(case, target), replace(target, limits=target.limits | {"subgroup_size": 64}))
    adapter = SimpleNamespace(most_group_size=(1024, 1024, 64))
    require_group_size(job, adapter, (64, 2, 1), cooperative=True)
    with pytest.raises(UnavailableError, match="whole subgroups of 64"):
        require_group_size(job, adapter, (32, 2, 1), cooperative=True)
    with pytest.raises(UnavailableError, match=r"128 invocations a workgroup along z .* allows 64"):
        require_group_size(job, adapter, (1, 1, 128), cooperative=False)


def test_each_axis_of_the_grid_has_its_own_limit():
    target, case = target_of("vulkan"), matmul(8, 8, 8, backend="vulkan")
    from wdsl.backends.vulkan.own_kernel import require_grid

    plan, adapter = lower(case, target), SimpleNamespace(most_groups=(2**31 - 1, 65535, 65535))
    require_grid(Job(case, replace(plan, groups=(70000,)), target), adapter)
    with pytest.raises(UnavailableError, match=r"70,000 workgroups along y .* allows 65,535"):
        require_grid(Job(case, replace(plan, groups=(1, 70000)), target), adapter)


@pytest.mark.parametrize(
    "sizes", ["local_size_x = 512, local_size_y = 8", "local_size_x = 512, local_size_y_id = 1"]
)
def test_a_size_that_the_shader_fixes_is_checked_too(directory, sizes):
    edit(directory / "vulkan.comp", "local_size_x_id = 0, local_size_y_id = 1", sizes)
    with pytest.raises(UnavailableError, match="a workgroup of 4096"):
        faults(directory)


@pytest.mark.parametrize(
    ("extension", "statement", "message"),
    [
        ("GL_ARB_gpu_shader_fp64", "sum = float(double(sum) * a[0]);", "needs fp64, which .* lacks"),
        ("GL_KHR_shader_subgroup_quad", "sum = subgroupQuadSwapVertical(sum);", "needs subgroup_quad"),
        ("GL_EXT_shader_atomic_float", "atomicAdd(a_tile[0], sum);", "6033.*SPV_EXT_shader_atomic_float_add"),
    ],
)
def test_a_capability_that_is_not_turned_on_is_a_skip(directory, extension, statement, message):
    edit(directory / "vulkan.comp", "#version 450", f"#version 450\n#extension {extension} : require")
    edit(directory / "vulkan.comp", "float sum = 0;", f"float sum = 0; {statement}")
    with pytest.raises(UnavailableError, match=message):
        faults(directory, without={"fp64", "subgroup_quad"})


def test_spirv_for_vulkan_1_3_runs_there_and_is_a_skip_elsewhere(directory):
    use_spirv(directory, "--target-env", "vulkan1.3")
    with pytest.raises(UnavailableError, match="needs maintenance4, vulkan_1_3"):
        faults(directory, without={"maintenance4", "vulkan_1_3"})
    if "vulkan_1_3" in target_of("vulkan").features:
        assert faults(directory) == []


def test_another_entry_point_is_refused(directory):
    use_spirv(directory, "-e", "product", "--source-entrypoint", "main")
    with pytest.raises(InputError, match="no compute entry point named `main`"):
        faults(directory)


def test_stripped_or_broken_spirv_is_refused(directory):
    use_spirv(directory, "-g0")
    with pytest.raises(InputError, match="lost the names"):
        faults(directory)
    (directory / "mine.spv").write_bytes(b"not a module")
    with pytest.raises(InputError, match="is not SPIR-V"):
        faults(directory)


@pytest.mark.parametrize(
    "fields",
    [
        {"experts": 5, "used": 2, "bias": True, "activation": "relu"},
        {"experts": 5, "used": 2, "b_per": "slot"},
        {"batch": 4, "a_batch": 2, "bias": True},
        {},
    ],
)
def test_a_row_gets_the_tensors_and_sizes_of_what_it_supports(directory, fields):
    for name in ("layer.toml", "layer.comp"):
        shutil.copy(Path(__file__).parent / "vulkan" / name, directory)
    routing = {"routing": saved_ids(directory, 9, 2, 5)} if "experts" in fields else {}
    case = matmul(7, 9, 20, backend=Backend("vulkan", kernel="layer.toml"), **fields | routing)
    _, exact, bounded = checks(job_for(case, directory=directory))
    assert (exact.fault, bounded.fault) == (None, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("binding = 2", "binding = 3", "only bindings 0"),
        ("uint ldc = 1", "uint ldc = 1;\nlayout(constant_id = 9) const uint experts = 1", "`experts`"),
    ],
)
def test_a_row_that_supports_nothing_more_gets_nothing_more(directory, old, new, message):
    edit(directory / "vulkan.comp", old, new)
    with pytest.raises(InputError, match=message):
        faults(directory)
