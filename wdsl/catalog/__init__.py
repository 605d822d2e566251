"""Reads the manifests in `kernels/`, which say what each backend's kernels can run.

    row = catalog.manifest("opencl").kernels[0]
    row.name, row.types, row.params

manifest     the rows as typed data, and the reading of a file
expression   the small language of a row's conditions and defaults
checks       refuses a misspelt name or a malformed expression, with its place
"""

from wdsl.catalog.manifest import Kernel, Manifest, Tuned, Types, manifest, read_manifest
from wdsl.model.backend import backends

__all__ = ["Kernel", "Manifest", "Tuned", "Types", "backends", "manifest", "read_manifest"]
