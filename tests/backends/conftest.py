import os

import pytest

from tests.harness import target_of
from wdsl.model import Backend


@pytest.fixture
def ggml_vulkan(monkeypatch):
    """ggml's Vulkan target. `scripts/test.py` has it from another build than the CPU's, which then serves."""
    lib = os.environ.get("WDSL_TEST_GGML_VULKAN_LIB")
    if lib:
        monkeypatch.setenv("WDSL_GGML_LIB", lib)
    return target_of(Backend("ggml", device="vulkan", lib=lib), needs="ggml-vulkan")
