"""Reads the lines that oneDNN prints under `ONEDNN_VERBOSE=1`."""

import math
import re
from functools import lru_cache

from wdsl.importers.logs import row_major
from wdsl.importers.logs.row_major import Extras, Tensor
from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines, plain

_MARK = "dnn_verbose,"
_OLD_MARK = "dnnl_verbose,"
_USUAL_TEMPLATE = (
    "operation,engine,primitive,implementation,prop_kind,memory_descriptors,attributes,auxiliary"
)
_LONGEST_LINE = 1 << 13
_NEEDED = ("primitive", "prop_kind", "memory_descriptors", "attributes", "problem_desc", "exec_time")
_PRODUCTS = ("matmul", "gemm_api", "inner_product")
_SIGNATURE = re.compile(rf"_verbose,[^\n]{{0,300}}?,(?:{'|'.join(_PRODUCTS)}),")
_DESCRIPTOR = re.compile(r"(src|wei|bia|dst)[:_](\w{1,20}):\w*:\w*:(\w*):?([0-9x]*)")
_NAMED_SIZE = re.compile(r"([a-z]{1,2})(-?[0-9]+)")
_LEADING_DIMENSION = re.compile(r"\b(ld[ab]):([0-9]+)")
_ATTRIBUTE = re.compile(r"(?:^|[ ;])([a-z_-]{1,30}):")
_BIAS_MASK = re.compile(r"\bbia\S{0,200}_mask([0-9]{1,9})")
_POST_OPS = re.compile(r"post[-_]ops:('[^']*'|\S*)")


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    offsets = _offsets(f"{_USUAL_TEMPLATE},problem_desc,exec_time")

    def read_line(line: str) -> None:
        nonlocal offsets
        line = line.lower()
        start = max(line.rfind(_MARK), line.rfind(_OLD_MARK))
        if start < 0 or ",graph," in line:
            return
        if "template:" in line:
            offsets = _offsets(line.partition("template:")[2]) or offsets
        fields = line[start : start + _LONGEST_LINE].split(",")
        if "exec" not in fields:
            return
        operation = fields.index("exec")
        if operation + max(offsets) == len(fields) and "gemm_api" in fields:
            # Some versions print no `auxiliary` field for these calls.
            fields.insert(-2, "")
        if not all(0 <= operation + offset < len(fields) for offset in offsets):
            raise LeftOutError(DAMAGED)
        *description, milliseconds = (fields[operation + offset] for offset in offsets)
        tally.add(_product(*description), 1, real(milliseconds.strip().partition(" ")[0]) * 1e-3)

    tally.read(lines, read_line)


def _offsets(template: str) -> list[int]:
    """Returns how far each needed field lies from `operation`. What precedes that varies by version."""
    names = [name.strip() for name in template.split(",")]
    if not {"operation", *_NEEDED} <= set(names):
        return []
    return [names.index(name) - names.index("operation") for name in _NEEDED]


@lru_cache(maxsize=1024)
def _product(primitive: str, direction: str, descriptors: str, attributes: str, sizes: str) -> Product:
    if primitive not in _PRODUCTS:
        raise LeftOutError(f"{plain(primitive, 30)}, which is no matrix product")
    if direction.startswith("backward"):
        raise LeftOutError("the backward pass of an inner product")
    described = [found for found in _DESCRIPTOR.findall(descriptors) if found[1] != "undef"]
    tensors = {role: Tensor(kind, tag) for role, kind, tag, _ in described}
    if not tensors.keys() >= {"src", "wei", "dst"}:
        raise LeftOutError(DAMAGED)
    src, wei, dst = tensors["src"], tensors["wei"], tensors["dst"]
    if primitive == "inner_product":
        # Its weights are [N, K].
        wei = wei._replace(tag="ab" if wei.tag == "ba" else "ba")
    mask, post_ops = _BIAS_MASK.search(descriptors), _POST_OPS.search(attributes)
    bias_mask = None if "bia" not in tensors else int(mask[1]) if mask else row_major.LAST_AXIS
    extras = Extras(bias_mask, post_ops[1] if post_ops else "")
    dropped = ["strides"] if any(strides for *_, strides in described) else []
    dropped += row_major.attribute_notes(_ATTRIBUTE.findall(attributes))
    leading = {name: integer(size) for name, size in _LEADING_DIMENSION.findall(attributes)}
    sizes = sizes if ":" in sizes else _from_names(sizes)
    return row_major.matmul(
        sizes, src, wei, dst, extras, dropped, lda=leading.get("ldb"), ldb=leading.get("lda")
    )


def _from_names(text: str) -> str:
    """Rewrites an inner product's `mb8ic64oc32`, or the `b2m8n32k64` of old versions, as `MxK:KxN`."""
    sizes = {name: integer(size) for name, size in _NAMED_SIZE.findall(text)}
    if sizes.keys() >= {"mb", "ic", "oc"}:
        k = math.prod(sizes.get(name, 1) for name in ("ic", "id", "ih", "iw"))
        sizes = {"m": sizes["mb"], "n": sizes["oc"], "k": k}
    if not sizes.keys() >= {"m", "n", "k"}:
        raise LeftOutError(DAMAGED)
    return ("{b}x{m}x{k}:{b}x{k}x{n}" if "b" in sizes else "{m}x{k}:{k}x{n}").format_map(sizes)


SOURCE = TextSource(
    name="onednn",
    title="an ONEDNN_VERBOSE log",
    block="onednn",
    read=read,
    recognizes=_SIGNATURE.search,
    mark="_verbose,",
    advice="only `exec` lines of matmul, gemm_api and inner_product count",
)
