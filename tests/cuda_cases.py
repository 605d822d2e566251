"""NVIDIA's GPUs as CUDA describes them, and ragged cases for each family of kernels."""

from tests.cases import matmul
from wdsl.base.sizes import round_up
from wdsl.formats import BLOCK_FORMATS
from wdsl.hardware.cuda.discovery import features
from wdsl.model import Backend, Target

SHARED_KIB = {"sm_80": 163, "sm_89": 99, "sm_90a": 227, "sm_120": 99}

FAMILIES = {
    "tiled": [
        ("f32", {"layout": "nt", "pad": 1}),
        ("f64", {"batch": 2, "beta": 1.0}),
        ("f8_e4m3", {"c": "bf16"}),
    ],
    "tiled_dot": [("i8", {"b": "u8", "layout": "nn"}), ("u8", {"batch": 3, "pad": 5})],
    "tiled_blocks": [("q5_1", {}), ("mxfp4", {"b": "f16", "batch": 2})],
    "tiled_blocks_dot": [("q6_K", {}), ("q4_0", {"batch": 2, "beta": 2.0})],
    "matvec": [("f16", {"layout": "nn"}), ("bf16", {"pad": 3, "batch": 2})],
    "matvec_blocks": [("q4_K", {}), ("iq4_nl", {"b": "bf16", "batch": 2})],
    "matvec_blocks_dot": [("q3_K", {}), ("q8_0", {"batch": 2})],
    "mma": [("f16", {"pad": 5}), ("f64", {"layout": "nt"}), ("i8", {"layout": "tt", "batch": 2})],
    "mma_blocks": [("iq4_xs", {}), ("q5_0", {"b": "f16", "c": "f16", "batch": 2})],
    "mma_matvec": [("q4_K", {}), ("q8_0", {"b": "f16", "c": "f16", "batch": 2, "beta": 1.0})],
    "wgmma": [
        ("bf16", {"layout": "nn"}),
        ("u8", {"pad": 5, "batch": 2}),
        ("f32", {"mul": "tf32", "beta": 1.0}),
    ],
    "wgmma_blocks": [("q2_K", {}), ("q8_0", {"b": "f16", "c": "f16", "batch": 2})],
}
F8_CASES = [
    matmul(259, 141, 203, "f8_e4m3", b="f8_e5m2", layout="nt", backend="cuda"),
    matmul(67, 19, 2080, "fp8_row", b="bf16", c="bf16", batch=2, backend="cuda"),
    matmul(259, 23, 352, "fp8_block", backend="cuda", experts=7, used=3, bias=True),
]
"""`mma` and `wgmma` multiply these in 8-bit floats."""


def _hopper(shape, a, params, **fields):
    return matmul(*shape, a, backend=Backend("cuda", path="wgmma", params=params), **fields)


HOPPER_CASES = [
    _hopper((2552, 2000, 328), "f8_e4m3", {"tile_m": 256, "tile_n": 128, "cluster_n": 2}, c="bf16"),
    _hopper((2552, 2000, 200), "f16", {"tile_n": 192, "cluster_m": 2, "box_columns": 96}, c="f16", bias=True),
    _hopper((200, 71, 1120), "fp8_block", {"tile_m": 128, "cluster_m": 2, "split_k": 2}, batch=2),
    _hopper((250, 300, 1120), "q5_0", {"tile_m": 64, "cluster_m": 2, "split_k": 2}, batch=2),
    _hopper((250, 40, 224), "q5_0", {"tile_m": 64, "cluster_m": 2, "split_k": 5}),
    _hopper((250, 300, 1280), "q4_K", {"tile_m": 64, "cluster_m": 2}, b="f16", batch=2, ldb=1288),
    _hopper((259, 700, 1120), "mxfp4", {}, experts=37, used=3),
    _hopper((2552, 300, 352), "q4_1", {"tile_m": 64, "tile_n": 24, "cluster_m": 2, "stream_k": 1}, bias=True),
    _hopper((250, 141, 9728), "q3_K", {"fragments": 2, "tile_n": 72, "stream_k": 1}, batch=2, beta=0.5),
    _hopper((2552, 700, 352), "q5_1", {"tile_m": 64, "tile_n": 88, "cluster_m": 2, "stream_k": 0}, beta=0.5),
    _hopper((4352, 1024, 256), "q4_0", {"tile_m": 128, "tile_n": 256, "stream_k": 0}, b="f16", c="f16"),
]
"""These use clusters, store C through shared memory, take b as it is, sort in several groups, stream k, or
give a group several tiles."""


def gpu(architecture):
    capability = int(architecture.removeprefix("sm_").removesuffix("a"))
    limits = {
        "shared_bytes": 48 << 10,
        "invocations": 1024,
        "compute_units": 108,
        "buffer_bytes": 1 << 34,
        "compute_capability": capability,
        "ptx_shared_bytes": SHARED_KIB[architecture] << 10,
    }
    return Target(
        backend="cuda",
        name=architecture,
        type="gpu",
        vendor="nvidia",
        features=features(capability),
        limits=limits,
    )


def ragged(kernel):
    """The second case of a family is long enough along k to be split. The last two are routed."""
    for place, (a, fields) in enumerate(FAMILIES[kernel]):
        m, n = [(131, 37), (67, 19), (259, 141)][place]
        n = place + 2 if "matvec" in kernel else n
        k = round_up([203, 2059, 75][place], BLOCK_FORMATS[a].block_values if a in BLOCK_FORMATS else 1)
        yield matmul(m, n, k, a, backend="cuda", **fields)
    a = FAMILIES[kernel][0][0]
    epilogue = {} if a == "i8" else {"bias": True, "activation": "gelu"}
    for n, k in ((23, 512), (1, 2304)):
        yield matmul(75, n, k, a, backend="cuda", experts=7, used=3, **epilogue)
