"""Reads the batch files of oneDNN's `benchdnn --matmul`."""

import itertools
import re
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.importers import text
from wdsl.importers.logs import row_major
from wdsl.importers.logs.row_major import SIZES, Extras, Tensor
from wdsl.importers.problem import DAMAGED, LeftOutError, Product, integer
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally

_WORD = re.compile(r'#.*|(?:"[^"]{0,200}"|\S)+')
_PROBLEM = re.compile(rf"({SIZES}:{SIZES}(?::{SIZES})?)(?:_?n(.*))?", re.IGNORECASE)
_SIGNATURE = re.compile(rf"(?<!\S)(?:{SIZES}:{SIZES}|--batch=\S)")
_NEARLY_A_PROBLEM = re.compile(r"[0-9]x[0-9]", re.IGNORECASE)
_CFG_TYPES = re.compile(r"bf16|[fsu][0-9]+")
_OPTIONS = ("dt", "stag", "wtag", "dtag", "bia-dt", "bia-mask", "attr-post-ops", "grouped")
"""Each value that one of these lists gives a problem of its own."""
_UNSET = ("", "undef", "strict", "::")
_MOST_INCLUDES = 1000
_DEEPEST_INCLUDE = 32
_MOST_COMBINATIONS = 1000


def read(lines: text.NumberedLines, tally: Tally, options: Options) -> None:
    _Reader(tally).read(lines, (options.path,) if options.path else ())


class _Reader:
    def __init__(self, tally: Tally) -> None:
        self._tally, self._includes = tally, 0
        self._options: dict[str, list[str]] = {}
        """Each option lasts until `--reset`, through included files too."""

    def read(self, lines: text.NumberedLines, files: tuple[Path, ...]) -> None:
        """Reads the last of `files`, each of which includes the next."""
        within = f" of {text.plain(files[-1].name)}" if self._includes else ""
        for number, line in lines:
            for word in _WORD.findall(line):
                try:
                    self._word(word, files)
                except LeftOutError as error:
                    self._tally.leave_out(str(error), f"line {number}{within}")

    def _word(self, word: str, files: tuple[Path, ...]) -> None:
        name, _, value = word.partition("=")
        name = name.lower().replace("_", "-")
        if name == "--reset":
            self._options.clear()
        elif name == "--batch":
            self._include(value.strip('"'), files)
        elif name == "--cfg":
            self._options["dt"] = [":".join(_CFG_TYPES.findall(each)) for each in value.lower().split(",")]
        elif name.startswith("--") and (
            name[2:] in (*_OPTIONS, "strides") or row_major.attribute_notes([name[2:]])
        ):
            self._options[name[2:]] = list(dict.fromkeys(value.lower().strip("\"'").split(",")))
        elif problem := _PROBLEM.fullmatch(word):
            self._problem(problem[1].lower(), (problem[2] or "").strip("\"'"))
        elif not word.startswith(("#", "--")) and _NEARLY_A_PROBLEM.search(word):
            raise LeftOutError("not of the form MxK:KxN")

    def _problem(self, sizes: str, label: str) -> None:
        name, star, count = label.rpartition("*")
        name, calls = (name, integer(count)) if star else (label, 1)
        used = [key for key, values in self._options.items() if set(values).difference(_UNSET)]
        dropped = ["strides"] if "strides" in used else []
        dropped += row_major.attribute_notes(used)
        axes = [self._options.get(key, [""]) for key in _OPTIONS]
        combinations = list(itertools.islice(itertools.product(*axes), _MOST_COMBINATIONS + 1))
        if len(combinations) > _MOST_COMBINATIONS:
            raise InputError(f"its lists of options make over {_MOST_COMBINATIONS:,} combinations")
        products = {}
        for combination in combinations:
            found = _product(sizes, dict(zip(_OPTIONS, combination, strict=True)), dropped)
            products[found.problem] = found
        # Two settings that come to one problem are alternatives, not further calls.
        for found in products.values():
            self._tally.add(found, calls, name=name)

    def _include(self, name: str, files: tuple[Path, ...]) -> None:
        path = files[-1].parent / name if files else Path(name)
        option = f"--batch={text.plain(name, 200)}"
        self._includes += 1
        if self._includes > _MOST_INCLUDES or len(files) > _DEEPEST_INCLUDE:
            raise InputError(f"{option} is one include too many")
        if not path.is_file():
            raise InputError(f"{option} names no file; it is looked for beside the file that includes it")
        if any(map(path.samefile, files)):
            raise InputError(f"{option} includes itself")
        with path.open("rb") as stream:
            self.read(text.lines(text.blocks(stream.read(text.BLOCK_BYTES), stream)), (*files, path))


def _product(sizes: str, options: dict[str, str], dropped: list[str]) -> Product:
    types = options["dt"].split(":") if ":" in options["dt"] else [options["dt"] or "f32"] * 3
    if len(types) != 3:
        raise LeftOutError(DAMAGED)
    tags = (options[key] or "abx" for key in ("stag", "wtag", "dtag"))
    src, wei, dst = map(Tensor, types, tags)
    bias_mask = None if options["bia-dt"] in _UNSET else integer(options["bia-mask"] or "2")
    extras = Extras(bias_mask, options["attr-post-ops"], _groups(options["grouped"]))
    return row_major.matmul(sizes, src, wei, dst, extras, dropped)


def _groups(option: str) -> tuple[int, ...]:
    """Reads `AXIS:COUNT:SIZE+SIZE+...[:LARGEST]`, in which axis 0 is M."""
    if not option:
        return ()
    axis, *rest = option.split(":")
    if axis != "0":
        raise LeftOutError("a matmul that is grouped along another axis than M")
    if len(rest) < 2 or not re.fullmatch(r"[0-9+]+", rest[1]):
        raise LeftOutError("a grouped matmul, with no sizes for its groups")
    return tuple(map(integer, rest[1].split("+")))


SOURCE = TextSource(
    name="benchdnn",
    title="a benchdnn batch file",
    block="benchdnn",
    read=read,
    recognizes=_SIGNATURE.search,
    advice="a problem is written as MxK:KxN",
)
