"""Loads the libraries of one build of ggml.

`libggml` itself is left alone: it would start every backend of the build, and not every build has it. Each
backend's own library gives its registry of devices, whether `libggml` links it or loads it.
"""

import mmap
from collections import deque
from ctypes import CFUNCTYPE, POINTER, c_void_p
from itertools import takewhile
from pathlib import Path
from typing import Any

from wdsl.backends.peers.ggml import api
from wdsl.backends.peers.library_hashes import library_hashes
from wdsl.base.errors import UnavailableError
from wdsl.hardware.shared_library import SharedLibrary, library_files
from wdsl.model.backend import backends

_KEPT_LOG_LINES = 256
_SYMBOL_NAMES = {"vulkan": "vk", "hip": "cuda", "musa": "cuda"}
"""These backends' functions do not go by the name of their library."""


class Build:
    def __init__(self, base_file: Path) -> None:
        self.base = SharedLibrary(base_file, api.BASE)
        self.log: deque[str] = deque(maxlen=_KEPT_LOG_LINES)
        """This keeps what ggml would have printed."""
        self._directory = base_file.parent
        self._log_callback = api.LogCallback(self._keep)
        self.base.ggml_log_set(self._log_callback, None)

    @property
    def last_words(self) -> str:
        """This ends a message with the last line of ggml's log, if there is one."""
        return f": {self.log[-1]}" if self.log else ""

    def has_format(self, name: str) -> bool:
        return bool(self.base.address(f"dequantize_row_{name}"))

    def versions(self, family: str, module_file: Path | None) -> dict[str, str]:
        hashes = library_hashes({"ggml-base": self.base.file, f"ggml-{family}": module_file})
        if not self.base.address("ggml_version"):
            return hashes
        return {"ggml": f"{self.base.ggml_version().decode()} ({self.base.ggml_commit().decode()})"} | hashes

    def module_files(self, family: str) -> list[Path]:
        """Find a backend's library, or each of its variants: `ggml-cpu-haswell`, `ggml-cpu-zen4`."""
        if files := self._module_files(family):
            return files
        built = ", ".join(filter(self._module_files, backends()["ggml"].families)) or "none"
        raise UnavailableError(
            f"the ggml in {self._directory} has no {family} backend (it has {built}); "
            f"build ggml or llama.cpp with -DGGML_{family.upper()}=ON"
        )

    def load_module(self, family: str) -> SharedLibrary:
        """Load a backend. Of several variants, take the one that scores highest here, as ggml does."""
        best = max((SharedLibrary(file, api.MODULE) for file in self.module_files(family)), key=_score)
        if not _score(best):
            raise UnavailableError(f"no variant of ggml's {family} backend runs on this machine")
        # The loader goes by soname, so a module binds to whichever base of that name came first.
        if best.address("ggml_init") not in (None, self.base.address("ggml_init")):
            raise UnavailableError(
                f"the ggml in {self._directory} is hidden by another that is already loaded"
            )
        return best

    def extension(self, registry: int | None, name: str, *signature: Any) -> Any:
        """Return a function that a backend offers by name, or None."""
        address = self.base.ggml_backend_reg_get_proc_address(registry, name.encode())
        return CFUNCTYPE(*signature)(address) if address else None

    def registry(self, module: SharedLibrary, family: str) -> int | None:
        """Start a backend's library. One that is built to be loaded (GGML_BACKEND_DL) has a common entry."""
        linked_entry = f"ggml_backend_{_SYMBOL_NAMES.get(family, family)}_reg"
        entry = "ggml_backend_init" if module.address("ggml_backend_init") else linked_entry
        registry: int | None = module.bind(entry, (c_void_p,))()
        return registry

    def devices(self, registry: int | None) -> list[int]:
        count = self.base.ggml_backend_reg_dev_count(registry) if registry else 0
        return [self.base.ggml_backend_reg_dev_get(registry, index) for index in range(count)]

    def features(self, registry: int | None) -> tuple[str, ...]:
        """List what a backend was compiled for, such as `avx2`, `repack` or `use_graphs`."""
        listed = self.extension(registry, "ggml_backend_get_features", POINTER(api.Feature), c_void_p)
        features = takewhile(lambda feature: feature.name, listed(registry)) if listed else ()
        return tuple(feature.name.decode().lower() for feature in features)

    def start_backend(self, registry: int | None, index: int = 0) -> int:
        """Start a backend on one of the registry's devices."""
        devices = self.devices(registry)
        if index < len(devices) and (backend := self.base.ggml_backend_dev_init(devices[index], None)):
            return int(backend)
        raise UnavailableError(f"ggml cannot use this device{self.last_words}")

    def _module_files(self, family: str) -> list[Path]:
        here = self._directory
        beside = (here / "ggml", here / f"ggml-{family}", here.parent / "bin", here.parent / "libexec")
        return library_files(rf"ggml-{family}(-[\w.]+)?", (here, *here.glob("ggml/backends*"), *beside))

    def _keep(self, _level: int, text: bytes, _user_data: int | None) -> None:
        self.log.append(text.decode(errors="replace").strip())


def holds_text(library: Path, text: str) -> bool:
    """Say whether a library's file holds a variable's name or an assertion's words.

    That is surer than its version, which a build from between two releases shares with the earlier one.
    """
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text.encode()) >= 0


def _score(module: SharedLibrary) -> int:
    return int(module.ggml_backend_score()) if module.address("ggml_backend_score") else 1
