"""The bundled example of a user's OpenCL kernel, as it is and with the mistakes that people make."""

import shutil

import pyopencl as cl
import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import checks, job_for, target_of
from tests.layers import saved_ids
from wdsl.base.errors import InputError, UnavailableError
from wdsl.base.resources import bundled
from wdsl.catalog import read_manifest
from wdsl.hardware.c_source import read_source
from wdsl.hardware.opencl.program import with_marked_places
from wdsl.model import Backend, Job
from wdsl.planning.lower import lower

Q8_0_KERNEL = """
kernel void matmul(global const char *a, global const float *b, global float *c) {
    const int row = get_global_id(0), column = get_global_id(1);
    if (row >= M || column >= N) return;
    float sum = 0;
    for (int k = 0; k < K; k++) {
        global const char *block = a + row * A_ROW_STRIDE + k / 32 * 34;
        sum += vload_half(0, (global const half *)block) * block[2 + k % 32] * b[column * LDB + k];
    }
    c[column * LDC + row] = sum;
}
"""


@pytest.fixture
def directory(tmp_path):
    for name in ("opencl.toml", "opencl.cl"):
        shutil.copy(bundled("workloads", "own-kernel", name), tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def faults(directory, k=45, target=None, **fields):
    target = target or target_of("opencl")
    case = matmul(33, 17, k, backend=Backend("opencl", kernel="opencl.toml"), **fields)
    plan = lower(case, target, read_manifest(directory / "opencl.toml"))
    _, exact, bounded = checks(Job(case, plan, target, str(directory)))
    return [check.fault for check in (exact, bounded) if check.fault]


@pytest.mark.parametrize("layout", ["tn", "nt"])
def test_the_example_is_right(directory, layout):
    assert faults(directory, layout=layout, pad=3, batch=2, alpha=2.0, beta=-0.5) == []


def test_a_block_format_arrives_as_ggml_keeps_it(directory):
    (directory / "opencl.cl").write_text(Q8_0_KERNEL)
    edit(directory / "opencl.toml", 'a = "f32"', 'a = "q8_0"')
    assert faults(directory, 96, a="q8_0") == []


@pytest.mark.parametrize(
    ("mistake", "place"), [("row < M - 1 && column < N", "row 32"), ("row < M && column <= N", "guard")]
)
def test_an_off_by_one_at_the_edge_is_wrong_with_the_place(directory, mistake, place):
    edit(directory / "opencl.cl", "row < M && column < N", mistake)
    assert place in faults(directory)[0]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("opencl.cl", "float sum = 0;", "float sum = zero;", r"opencl\.cl:11:\d+: .*'zero'"),
        ("opencl.cl", "void matmul", "void product", "must define `kernel void matmul"),
        ("opencl.cl", "float *c)", "float *c, int extra)", "a global pointer for each"),
        ("opencl.cl", "// One", '#include "opencl.cl"\n// One', "includes itself"),
        ("opencl.toml", "\ngroups =", "\n# groups =", "needs `groups`"),
        ("opencl.toml", "opencl.cl", "gone.cl", "cannot read the kernel"),
    ],
)
def test_mistakes_are_named(directory, name, old, new, message):
    edit(directory / name, old, new)
    with pytest.raises(InputError, match=message):
        faults(directory)


def test_errors_keep_their_lines_around_includes(directory):
    (directory / "mine.h").write_text("\n\nint twice(int x) { return x + y; }\n")
    edit(
        directory / "opencl.cl",
        "// One",
        '#if M < 0\n#include "mine.h"\n#endif\nconstant int one = won;\n// One',
    )
    with pytest.raises(InputError, match=r"opencl\.cl:4:"):
        faults(directory)
    edit(directory / "opencl.cl", "M < 0", "M > 0")
    with pytest.raises(InputError, match=r"mine\.h:3:"):
        faults(directory)


def test_a_group_past_the_limit_is_a_skip(directory):
    edit(directory / "opencl.toml", '["tile", "tile", 1]', "[1024, 1024, 1]")
    with pytest.raises(UnavailableError, match="work-groups of 1,048,576"):
        faults(directory)


def test_more_local_memory_than_the_device_has_is_a_skip(directory):
    target = target_of("opencl")
    small = replace(target, limits=target.limits | {"shared_bytes": 100, "ptx_shared_bytes": 0})
    with pytest.raises(UnavailableError, match=r"bytes of local memory and .* has 100"):
        faults(directory, target=small)


def test_a_group_past_one_axis_limit_is_a_skip(directory, monkeypatch):
    monkeypatch.setattr(cl.Device, "max_work_item_sizes", [1024, 4, 4])
    with pytest.raises(UnavailableError, match=r"8 work-items a group along y .* allows 4"):
        faults(directory)


def test_a_log_that_ignores_line_marks_is_placed_all_the_same(tmp_path):
    (tmp_path / "inner.h").write_text("one\ntwo\n")
    (tmp_path / "outer.cl").write_text('first\n#include "inner.h"\nthird\n')
    text = "#define M 1\n" + read_source(tmp_path / "outer.cl")
    log = " ".join(f"<kernel>:{text.splitlines().index(word) + 1}:7" for word in ("first", "two", "third"))
    assert with_marked_places(log, text) == "outer.cl:1:7 inner.h:2:7 outer.cl:3:7"


ROUTED = """kernel void matmul(global const float *a, global const float *b, global float *c,
                                global const int *ids, global const float *bias) {
    const int row = get_global_id(0), slot = get_global_id(1), expert = ids[slot];
    float sum = 0;
    for (int k = 0; k < K && expert >= 0; k++)
        sum += a[expert * A_BATCH_STRIDE + row * LDA + k] * b[slot / (C_COLUMNS / B_COLUMNS) * LDB + k];
    c[slot * LDC + row] = expert < 0 ? 0 : fmax(sum + bias[expert * M + row], 0.0f) * ACTIVATION_RELU;
}"""


@pytest.mark.parametrize("b_per", ["token", "slot"])
def test_a_kernel_that_supports_experts_gets_the_ids_and_the_bias(tmp_path, b_per):
    (tmp_path / "routed.cl").write_text(ROUTED)
    (tmp_path / "routed.toml").write_text(
        '[[kernel]]\nname = "routed"\nsource = "routed.cl"\ntypes = [{ mul = "f32", acc = "f32" }]\n'
        'supports = ["experts", "bias", "activation"]\ngroups = ["m", "c_columns"]\ngroup_size = [1, 1]'
    )
    fields = {"experts": 5, "used": 2, "b_per": b_per, "routing": saved_ids(tmp_path, 9, 2, 5), "bias": True}
    case = matmul(7, 9, 20, backend=Backend("opencl", kernel="routed.toml"), activation="relu", **fields)
    _, exact, bounded = checks(job_for(case, directory=tmp_path))
    assert (exact.fault, bounded.fault) == (None, None)
