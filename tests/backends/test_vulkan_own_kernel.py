"""The bundled example of a user's kernel, as it is and with the mistakes that people make."""

import shutil
import subprocess

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import checks, missing, target_of
from wdsl.case import Backend
from wdsl.catalog import read_manifest
from wdsl.compiler.lower import lower
from wdsl.errors import InputError, UnavailableError
from wdsl.plan import Job
from wdsl.resources import bundled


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


def faults(directory, tile=8):
    backend, target = Backend("vulkan", kernel="vulkan.toml", params={"tile": tile}), target_of("vulkan")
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
        ("vulkan.toml", "\ngroups =", "\n# groups =", "needs `groups`"),
        ("vulkan.toml", "\ngroups = [", "\ngroups = [1, ", "one to three positive sizes"),
        ("vulkan.toml", "vulkan.comp", "gone.comp", "cannot read the kernel"),
    ],
)
def test_mistakes_are_named(directory, name, old, new, message):
    edit(directory / name, old, new)
    with pytest.raises(InputError, match=message):
        faults(directory)


def test_cooperative_matrices_need_whole_subgroups():
    target, case = target_of("vulkan"), matmul(8, 8, 8, backend="vulkan")
    from wdsl.backends.vulkan.own_kernel import grid

    plan = replace(lower(case, target), coop=(16, 16, 16), groups=(1,), group_size=(32, 2))
    with pytest.raises(UnavailableError, match="whole subgroups of 64"):
        grid(Job(case, plan, replace(target, limits=target.limits | {"subgroup_size": 64})))


def test_stripped_or_broken_spirv_is_refused(directory):
    use_spirv(directory, "-g0")
    with pytest.raises(InputError, match="lost the names"):
        faults(directory)
    (directory / "mine.spv").write_bytes(b"not a module")
    with pytest.raises(InputError, match="is not SPIR-V"):
        faults(directory)
