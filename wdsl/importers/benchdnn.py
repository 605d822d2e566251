"""Reads the batch files of oneDNN's `benchdnn --matmul`."""

import itertools
import re
from pathlib import Path

from wdsl.base.errors import InputError
from wdsl.importers import row_major, text
from wdsl.importers.problem import DAMAGED, LeftOutError, integer
from wdsl.importers.row_major import SIZES, Tensor
from wdsl.importers.source import TextSource
from wdsl.importers.tally import Options, Tally

_WORD = re.compile(r'#.*|(?:"[^"]{0,200}"|\S)+')
_PROBLEM = re.compile(rf"({SIZES}:{SIZES}(?::{SIZES})?)(?:_?n(.*))?", re.IGNORECASE)
_SIGNATURE = re.compile(rf"(?<!\S)(?:{SIZES}:{SIZES}|--batch=\S)")
_NEARLY_A_PROBLEM = re.compile(r"[0-9]x[0-9]", re.IGNORECASE)
_DROPPED = {"bia-dt": "bias", "strides": "strides"}
_CFG_TYPES = re.compile(r"bf16|[fsu][0-9]+")
_OPTIONS = ("dt", "stag", "wtag", "dtag")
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
            name[2:] in (*_OPTIONS, *_DROPPED) or row_major.attribute_notes([name[2:]])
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
        dropped = [note for key, note in _DROPPED.items() if key in used]
        dropped += row_major.attribute_notes(used)
        axes = [self._options.get(key, [""]) for key in _OPTIONS]
        combinations = list(itertools.islice(itertools.product(*axes), _MOST_COMBINATIONS + 1))
        if len(combinations) > _MOST_COMBINATIONS:
            raise InputError(f"its lists of types and tags make over {_MOST_COMBINATIONS:,} combinations")
        products = {}
        for spelled, *tags in combinations:
            types = spelled.split(":") if ":" in spelled else [spelled or "f32"] * 3
            if len(types) != 3:
                raise LeftOutError(DAMAGED)
            src, wei, dst = (Tensor(kind, tag or "abx") for kind, tag in zip(types, tags, strict=True))
            found = row_major.matmul(sizes, src, wei, dst, dropped)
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


SOURCE = TextSource(
    name="benchdnn",
    title="a benchdnn batch file",
    block="benchdnn",
    read=read,
    recognizes=_SIGNATURE.search,
    advice="a problem is written as MxK:KxN",
)
