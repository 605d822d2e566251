"""Takes sizes and types from the tensors that a case names with `file(...)`."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from wdsl.base.errors import InputError
from wdsl.language.evaluate.convert import convert
from wdsl.model import KINDS
from wdsl.model.data import File
from wdsl.model.fields import Derived
from wdsl.model.values import BadValueError, Call, Value
from wdsl.model.workload import locate

_FIELDS = KINDS["matmul"].fields
SIZES = {"a_data": ("m", "k"), "b_data": ("k", "n")}


class Tensors:
    """Reads each data file's header once."""

    def __init__(self, directory: Path, moved: dict[str, str]) -> None:
        self._directory, self._moved = directory, moved
        self._described: dict[File, tuple[tuple[int, ...], str] | str] = {}

    def defaults(self, data_fields: Collection[str]) -> dict[str, Derived]:
        """Give the defaults that these data fields, which may be files, offer for a case's other fields."""
        defaults = {}
        for size in "mnk":
            if sources := tuple(field for field in SIZES if field in data_fields and size in SIZES[field]):
                defaults[size] = Derived(sources, partial(self._size, size, sources))
        defaults["batch"] = Derived(tuple(data_fields), partial(self._batch, tuple(data_fields)))
        if "a_data" in data_fields:
            defaults["a"] = Derived(("a_data",), partial(self._type, "a"))
        if "b_data" in data_fields:
            defaults["b"] = Derived(("b_data", "a"), partial(self._type, "b"))
        return defaults

    def check(self, field: str, values: Mapping[str, Any]) -> None:
        """If this data field names a file, check that its tensor fits the case's sizes."""
        data = values[field]
        if isinstance(data, File):
            shape, _ = self._describe(data)
            sizes = ("batch", *SIZES[field])[-len(shape) :]
            for size, actual in zip(sizes, shape, strict=True):
                if values.get(size, actual) != actual:
                    tensor = f"{field[0]} is [{', '.join(sizes)}], and this tensor is {list(shape)}"
                    message = f"{size} = {values[size]} does not fit: {tensor}"
                    raise BadValueError(message, f"leave {size} out to take it from the tensor")

    def _size(self, size: str, fields: tuple[str, ...], *values: Value) -> int:
        for field, value in zip(fields, values, strict=True):
            if file := _file(field, value):
                return self._describe(file)[0][SIZES[field].index(size) - 2]
        raise BadValueError(f"this data is no file, so the case needs `{size}`")

    def _batch(self, fields: tuple[str, ...], *values: Value) -> int:
        shapes = [self._describe(file)[0] for file in map(_file, fields, values) if file]
        return next((shape[0] for shape in shapes if len(shape) == 3), 1)

    def _type(self, operand: str, data: Value, *needs: Value) -> Any:
        if file := _file(f"{operand}_data", data):
            return self._describe(file)[1]
        default = _FIELDS[operand].default
        return default.compute(*needs) if isinstance(default, Derived) else default

    def _describe(self, file: File) -> tuple[tuple[int, ...], str]:
        if file not in self._described:
            self._described[file] = self._read(file)
        described = self._described[file]
        if isinstance(described, str):
            raise BadValueError(described)
        return described

    def _read(self, file: File) -> tuple[tuple[int, ...], str] | str:
        from wdsl.formats.files.lookup import describe

        path = locate(file.path, str(self._directory), self._moved)
        try:
            return describe(path, file.tensor)
        except InputError as error:
            return str(error).replace(str(path), file.path)


def _file(field: str, value: Value) -> File | None:
    if not isinstance(value, Call) or value.name != "file":
        return None
    file: File = convert(field, _FIELDS[field].domain, value)
    return file
