"""Reads the tables that ggml prints for each graph under `GGML_VK_PERF_LOGGER=1`."""

import re
from functools import lru_cache

from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer, product, real
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally
from wdsl.importers.text import NumberedLines

_DEVICE = re.compile(r"ggml_vulkan: +\d+ += +([^|]{1,200}?)(?: \([^()|]*\))? \|", re.IGNORECASE)
_TIMING = re.compile(r":\s{1,20}([0-9]{1,19})\s{1,20}x\s{1,20}([-+.0-9e]{1,30})\s{0,20}[um]s")
"""Old versions print `ms` for microseconds."""
_PRODUCT = re.compile(
    r"(?:mul_mat(?:_id)?_(?!id\b|vec\b|id_vec\b)(?P<fused>\w{1,40})\s{1,20})?mul_mat(?P<routed>_id)?(?P<vector>_vec)?"
    r"(?:\s{1,20}(?P<type>\w{1,20}))?(?P<sizes>(?:\s{1,20}\w{1,20}=[^\s,]{0,30}){1,8})"
)
_SIGNATURE = re.compile(r"mul_mat(?:_id)?(?:_vec)?[ \t]{1,20}(?:\w{1,20}[ \t]{1,20})?m=[0-9]")
_LONGEST_LINE = 1 << 14


def read(lines: NumberedLines, tally: Tally, _: Options) -> None:
    devices: set[str] = set()

    def read_line(line: str) -> None:
        lowered = line[-_LONGEST_LINE:].lower()
        start = lowered.find("mul_mat")
        if start == 0 or (start > 0 and _SIGNATURE.search(lowered, start)):
            timing = _TIMING.search(lowered, start)
            if not timing:
                raise LeftOutError(DAMAGED)
            is_alone = not lowered.endswith(", ", 0, start) and ", " not in lowered[start : timing.start()]
            for found in _products(lowered[start : timing.start()], is_alone):
                tally.add(found, integer(timing[1]), real(timing[2]) * 1e-6 if is_alone else None)
                if found.problem.experts:
                    tally.remark("the log does not give `routing` and `b_per`, so they are random and token")
        elif "ggml_vulkan" in lowered and len(devices) < 2 and (device := _DEVICE.search(line)):
            devices.add(device[1])
            # A table does not say which of several devices it is for.
            tally.name_device(device[1] if len(devices) == 1 else "")

    tally.read(lines, read_line)


@lru_cache(maxsize=1024)
def _products(names: str, is_alone: bool) -> tuple[Product, ...]:
    """Returns a line's products. Under `GGML_VK_PERF_LOGGER_CONCURRENT`, several share a line and a time."""
    found = tuple(_product(match, is_alone) for match in _PRODUCT.finditer(names))
    if not found:
        raise LeftOutError(DAMAGED)
    return found


def _product(match: re.Match[str], is_alone: bool) -> Product:
    sizes = {"batch": "1", "n": "1" if match["vector"] else ""}
    sizes |= dict(pair.split("=", 1) for pair in match["sizes"].split())
    m, n, k, batch = (integer(sizes.get(key)) for key in ("m", "n", "k", "batch"))
    fused = match["fused"] or ""
    # ADD_ID adds a row for each expert. ADD adds a whole matrix, which is a bias if it has one column.
    addition = "add_id" if match["routed"] else "add" if n == batch == 1 else None
    bias = addition is not None and f"{fused}_".startswith(f"{addition}_")
    fused = fused.removeprefix(addition or "").lstrip("_") if bias else fused
    dropped = [f"fused {fused.upper()}"] if fused else []
    dropped += [] if match["type"] else ["the type of a, which is not in the log"]
    dropped += [] if is_alone else ["a time shared with other operations"]
    stated = {"a": match["type"], "b": "f32", "bias": bias}
    if not match["routed"]:
        return product(m, n, k, batch, dropped, **stated)
    tokens, used = batch, n
    if "n_expert" not in sizes:
        return product(m, tokens, k, used, ["expert routing", *dropped], **stated)
    return product(m, tokens, k, 1, dropped, experts=integer(sizes["n_expert"]), used=used, **stated)


SOURCE = TextSource(
    name="vulkan-perf",
    title="a GGML_VK_PERF_LOGGER log",
    block="ggml",
    backend="vulkan",
    read=read,
    recognizes=_SIGNATURE.search,
    mark="ggml_vulkan",
    advice="its MUL_MAT lines go to standard error, under GGML_VK_PERF_LOGGER=1",
)
