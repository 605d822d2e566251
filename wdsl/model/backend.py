"""A backend as a workload names it, and its row in the table `kernels/backends.toml`."""

from functools import cache
from typing import Literal

import msgspec
import tomli
from msgspec import Struct

from wdsl.base.resources import bundled

ALL = "all"
"""Written for a backend's name, device, path or coop, this gives a case for each that the machine offers."""


class BackendInfo(Struct, frozen=True, forbid_unknown_fields=True):
    """What the rest of wdsl knows of a backend. The table's opening comment explains each key."""

    options: tuple[str, ...] = ()
    manifests: str = ""
    required: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    coop_path: str | None = None
    families: tuple[str, ...] = ()
    rare_families: tuple[str, ...] = ()
    path_family: str | None = None
    arrays: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    slowed_by: tuple[str, ...] = ()
    folds: bool = False
    peer: bool = False

    @property
    def device_option(self) -> str:
        """The option that picks one of the machine's devices."""
        return "gpu" if self.families else "device"


@cache
def backends() -> dict[str, BackendInfo]:
    table = tomli.loads(bundled("kernels", "backends.toml").read_text("utf-8"))
    return msgspec.convert(table, dict[str, BackendInfo])


class Backend(Struct, frozen=True, omit_defaults=True):
    """A backend with the options that the file gave it. None leaves the choice to the plan."""

    name: str
    device: int | str | None = None
    gpu: int | str | None = None
    """This picks the GPU for a backend whose `device` names a family, as `ggml`'s does."""
    threads: int | None = None
    path: str | None = None
    coop: tuple[int, int, int] | Literal["all"] | None = None
    params: dict[str, int] = {}
    kernel: str | None = None
    lib: str | None = None
    repack: bool | None = None
    call: str | None = None
    arrays: str | None = None
    """A Python function gets its operands as arrays of this library."""

    def __hash__(self) -> int:
        choices = (self.device, self.gpu, self.threads, self.path, self.coop, self.arrays, self.repack)
        return hash((self.name, choices, frozenset(self.params.items()), self.kernel, self.lib, self.call))

    @property
    def info(self) -> BackendInfo:
        """A record from a later wdsl may name a backend that this one lacks, which gets an empty row."""
        return backends().get(self.name, BackendInfo())

    @property
    def code(self) -> str | None:
        """The code that this backend would load from the user's files, if any."""
        return self.call or self.kernel or self.lib

    @property
    def code_path(self) -> str | None:
        """This is `code` without the function's name that ends a `call`."""
        return self.call.rpartition(":")[0] if self.call else self.code

    def __str__(self) -> str:
        """The backend as a file would state it."""
        options = []
        for option in self.__struct_fields__[1:]:
            value = getattr(self, option)
            if value is None or value == {}:
                continue
            if isinstance(value, dict):
                options.append(f"params({', '.join(f'{key} = {size}' for key, size in value.items())})")
            elif isinstance(value, bool):
                options.append(f"{option} = {str(value).lower()}")
            elif isinstance(value, tuple):
                options.append(f"{option} = {'x'.join(map(str, value))}")
            elif (
                isinstance(value, str)
                and option not in ("path", "arrays")
                and value not in (ALL, *self.info.families)
            ):
                options.append(f'{option} = "{value}"')
            else:
                options.append(f"{option} = {value}")
        return f"{self.name}({', '.join(options)})" if options else self.name
