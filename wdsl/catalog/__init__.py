"""The manifests of backends and kernels."""

from wdsl.catalog.manifest import (
    BackendInfo,
    Kernel,
    Manifest,
    Tuned,
    Types,
    backends,
    manifest,
    read_manifest,
)

__all__ = ["BackendInfo", "Kernel", "Manifest", "Tuned", "Types", "backends", "manifest", "read_manifest"]
