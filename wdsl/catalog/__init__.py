"""Reads the manifests in `kernels/`, which say what each backend's kernels can run.

    row = catalog.manifest("opencl").kernels[0]
    row.name, row.types, row.params

rows         a manifest's rows as typed data
manifest     reads a file, and gives an error its line
functions    the parameters of a Python function, which has no manifest
expression   the small language of a row's conditions and defaults
checks       refuses a misspelt name or a malformed expression
"""

from wdsl.catalog.manifest import manifest, read_manifest
from wdsl.catalog.rows import Kernel, Manifest, Tuned, Types
from wdsl.model.backend import backends
