import os
from pathlib import Path

# Tests leave the user's cache alone, and any message from Vulkan's validation layers fails them.
os.environ.setdefault("WDSL_CACHE", str(Path(__file__).parent.parent / ".pytest_cache" / "wdsl"))
if "vulkan" in os.environ.get("WDSL_TEST_REQUIRE", "").split(","):
    os.environ.setdefault("WDSL_VULKAN_VALIDATE", "1")
