"""Finds one build of ggml, or of ik_llama.cpp's fork of it."""

import os
from functools import cache
from pathlib import Path

from wdsl.backends.peers.ggml.build import Build
from wdsl.backends.peers.ggml.ik_llama import IkBuild, is_ik_llama
from wdsl.base.errors import UnavailableError
from wdsl.hardware.shared_library import library_files, usual_directories

_INSIDE = (".", "lib", "lib64", "bin", "src", "ggml/src")
_build, _ik_build = cache(Build), cache(IkBuild)


def find_build(lib: str | None) -> Build:
    """Look for ggml in the directory `lib`, else in WDSL_GGML_LIB, else among the system's libraries."""
    chosen = lib or os.environ.get("WDSL_GGML_LIB")
    directories = [Path(chosen, part) for part in _INSIDE] if chosen else usual_directories()
    if files := library_files("ggml-base", directories):
        return _build(files[0])
    if chosen and (files := library_files("ggml", directories)) and is_ik_llama(files[0]):
        return _ik_build(files[0])
    raise UnavailableError(
        f"there is no ggml-base library in {chosen}, nor ik_llama.cpp's ggml; "
        "build ggml or llama.cpp with -DBUILD_SHARED_LIBS=ON"
        if chosen
        else "ggml is not installed; set WDSL_GGML_LIB to the directory of llama.cpp's or ggml's libraries"
    )
