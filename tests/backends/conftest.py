import os
from functools import cache

import pytest

from tests.harness import target_of
from wdsl.backends.peers.python import function
from wdsl.model import Backend

_compile = cache(compile)


@pytest.fixture(autouse=True)
def compiled_once(monkeypatch):
    """The `python` backend compiles its file for each case, and thousands of cases share a few files."""
    monkeypatch.setattr(function, "compile", _compile, raising=False)


@pytest.fixture
def ggml_vulkan(monkeypatch):
    """ggml's Vulkan target. `scripts/test.py` has it from another build than the CPU's, which then serves."""
    lib = os.environ.get("WDSL_TEST_GGML_VULKAN_LIB")
    if lib:
        monkeypatch.setenv("WDSL_GGML_LIB", lib)
    return target_of(Backend("ggml", device="vulkan", lib=lib), needs="ggml-vulkan")
