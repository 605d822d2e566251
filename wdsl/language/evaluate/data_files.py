"""Takes sizes and types from the tensors that a case names with `file(...)`."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wdsl.base.errors import InputError
from wdsl.language.evaluate.convert import convert
from wdsl.model import KINDS
from wdsl.model.data import File
from wdsl.model.fields import Derived
from wdsl.model.values import BadValueError, Call, Value
from wdsl.model.workload import locate

if TYPE_CHECKING:
    from wdsl.formats.files.operand import Described

_FIELDS = KINDS["matmul"].fields
SIZES = {"a_data": ("m", "k"), "b_data": ("k", "n"), "routing": ("n", "used")}
_TENSORS = {"a_data": "a", "b_data": "b", "routing": "the table of ids"}


class Tensors:
    """Reads each data file's header once."""

    def __init__(self, directory: Path, moved: dict[str, str]) -> None:
        self._directory, self._moved = directory, moved
        self._described: dict[tuple[File, bool], Described | str] = {}

    def defaults(self, data_fields: Collection[str]) -> dict[str, Derived]:
        """Give the defaults that these data fields, which may be files, offer for a case's other fields."""
        defaults = {}
        for size in ("m", "n", "k", "used"):
            if sources := tuple(field for field in SIZES if field in data_fields and size in SIZES[field]):
                defaults[size] = Derived(sources, partial(self._size, size, sources))
        if operands := tuple(field for field in data_fields if field != "routing"):
            defaults["batch"] = Derived((*operands, "experts"), partial(self._batch, operands))
        if "a_data" in data_fields:
            defaults["experts"] = Derived(("a_data", "used"), self._experts)
            defaults["a"] = Derived(("a_data",), partial(self._type, "a"))
            defaults["scale_type"] = Derived(("a_data", "a"), self._scale_type)
        if "b_data" in data_fields:
            defaults["b"] = Derived(("b_data", "a"), partial(self._type, "b"))
        return defaults

    def check(self, field: str, values: Mapping[str, Any]) -> None:
        """If this data field names a file, check that its tensor fits the case's sizes."""
        data = values[field]
        if not isinstance(data, File):
            return
        shape = self._describe(field, data).shape
        sizes = (_leading_axis(field, values), *SIZES[field])[-len(shape) :]
        for size, actual in zip(sizes, shape, strict=True):
            if (values.get(size) or actual) != actual:
                tensor = f"{_TENSORS[field]} is [{', '.join(sizes)}], and this tensor is {list(shape)}"
                message = f"{size} = {values[size]} does not fit: {tensor}"
                raise BadValueError(message, f"leave {size} out to take it from the tensor")
        if field == "routing" and values.get("experts"):
            from wdsl.formats.files.expert_ids import read

            self._ask(partial(read, experts=values["experts"]), data)

    def _size(self, size: str, fields: tuple[str, ...], *values: Value) -> Value:
        for field, value in zip(fields, values, strict=True):
            if file := _file(field, value):
                return self._describe(field, file).shape[SIZES[field].index(size) - 2]
        if size == "used":
            return "none"
        raise BadValueError(f"this data is no file, so the case needs `{size}`")

    def _batch(self, fields: tuple[str, ...], *values: Value) -> int:
        *data, experts = values
        files = {field: _file(field, value) for field, value in zip(fields, data, strict=True)}
        shapes = [self._describe(field, file).shape for field, file in files.items() if file]
        return max((shape[0] for shape in shapes if len(shape) == 3 and experts == "none"), default=1)

    def _experts(self, data: Value, used: Value) -> Value:
        """Beside `used`, a stack of matrices is the experts."""
        file = _file("a_data", data)
        shape = self._describe("a_data", file).shape if file and used != "none" else ()
        return shape[0] if len(shape) == 3 else "none"

    def _type(self, operand: str, data: Value, *needs: Value) -> Any:
        if file := _file(f"{operand}_data", data):
            return self._describe(f"{operand}_data", file).type_name
        default = _FIELDS[operand].default
        return default.compute(*needs) if isinstance(default, Derived) else default

    def _scale_type(self, data: Value, a: Value) -> str:
        """The file's scales count only for a case in the file's format."""
        file = _file("a_data", data)
        described = self._describe("a_data", file) if file else None
        return described.scale_type if described and described.type_name == str(a).lower() else "auto"

    def _describe(self, field: str, file: File) -> "Described":
        from wdsl.formats.files import lookup, operand

        key = (file, field == "routing")
        if key not in self._described:
            try:
                reader = lookup.describe_ids if field == "routing" else operand.describe
                self._described[key] = operand.Described(*self._ask(reader, file))
            except BadValueError as error:
                self._described[key] = error.message
        described = self._described[key]
        if isinstance(described, str):
            raise BadValueError(described)
        return described

    def _ask(self, reader: Callable[[Path, str | None], Any], file: File) -> Any:
        """Read from a file. An error names it, and the files beside it, as the workload does."""
        path = locate(file.path, str(self._directory), self._moved)
        try:
            return reader(path, file.tensor)
        except InputError as error:
            raise BadValueError(_as_written(str(error), path, file.path)) from None


def _as_written(message: str, path: Path, written: str) -> str:
    spellings = {f"{path}{os.sep}": posixpath.join(written, ""), str(path): written}
    if path.name == posixpath.basename(written):
        spellings[f"{path.parent}{os.sep}"] = written.removesuffix(path.name)
    paths = "|".join(map(re.escape, spellings))
    return re.sub(rf"(?<!\S)(?:{paths})", lambda found: spellings[found[0]], message)


def _leading_axis(field: str, values: Mapping[str, Any]) -> str:
    """Name the field that counts the matrices of a stack."""
    if values.get("experts"):
        return "experts" if field == "a_data" else "used" if values.get("b_per") == "slot" else "batch"
    return "a_batch" if field == "a_data" and values.get("a_batch") != values.get("batch") else "batch"


def _file(field: str, value: Value) -> File | None:
    if not isinstance(value, Call) or value.name != "file":
        return None
    file: File = convert(field, _FIELDS[field].domain, value)
    return file
