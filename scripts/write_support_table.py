"""Write the table of backend by type by path in docs/backends/README.md from the manifests."""

from collections import defaultdict
from pathlib import Path

from wdsl import catalog
from wdsl.formats import BLOCK_FORMATS, PLAIN_TYPES, QUANTIZED, SERVED_FORMATS

PATH = Path(__file__).resolve().parent.parent / "docs" / "backends" / "README.md"
MARK = "<!-- scripts/write_support_table.py writes the rest of this page. -->\n"
CODED = [name for name, block in BLOCK_FORMATS.items() if block.encodable]
INT4 = [name for name in SERVED_FORMATS if name.startswith("int4")]
GROUPS = {
    "every format": list(QUANTIZED),
    "ggml's formats": list(BLOCK_FORMATS),
    "ggml's encoded formats": CODED,
    "int4": INT4,
}


def type_list(names: set[str]) -> str:
    words = [name for name in PLAIN_TYPES if name in names]
    rest = names - set(PLAIN_TYPES)
    for title, members in GROUPS.items():
        if rest >= set(members):
            words.append(title)
            rest -= set(members)
    return ", ".join(words + [name for name in QUANTIZED if name in rest])


def page_text() -> str:
    lines = ["[Types and formats](../formats.md) lists the formats, and which of ggml's wdsl encodes.", ""]
    lines += ["| backend | path | `a` | `mul` into `acc` |", "|---|---|---|---|"]
    for backend, info in catalog.backends().items():
        if info.required:  # It runs whatever the user brings.
            continue
        if backend == "cuda":  # Its rows are opencl's.
            continue
        served: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for kernel in catalog.manifest(backend).kernels:
            for types in kernel.types if kernel.kind == "matmul" else ():
                where = (f"{backend} {kernel.family or ''}".strip(), kernel.path or "")
                arithmetic = f"{'as `a`' if types.mul == 'a' else types.mul} into {types.acc}"
                served[where][arithmetic] |= set(types.names("a") or [*PLAIN_TYPES, *BLOCK_FORMATS]) - {"i32"}
        for name, path in sorted(served, key=lambda where: (where[0], ("", *info.paths).index(where[1]))):
            for place, (arithmetic, names) in enumerate(served[name, path].items()):
                where = f"{name} | {path}" if place == 0 else " | "
                lines.append(f"| {where} | {type_list(names)} | {arithmetic} |")
    return PATH.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n" + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PATH.write_text(page_text(), encoding="utf-8")
