"""Holds the small parts that every layer may use. Nothing here imports the rest of wdsl.

    sizes.round_up(100, 64)                         # 128
    diagnostics.did_you_mean("bacth", ["batch"])    # a fix that prints as "did you mean `batch`?"

errors        the two exceptions that wdsl raises on purpose: bad input, and a skip
diagnostics   places in a text, messages about them, and how those are shown
text          decodes the bytes of a workload or a record
files         writes a file atomically
resources     finds the bundled files and the user's cache
host          this machine's CPU, cores, caches and memory
cores         keeps threads that work together on different cores
blas          finds numpy's BLAS, and keeps its threads out of the timings
arrays        works on large arrays in pieces, on several threads
sizes         the arithmetic of buffers and grids
version       the release's number
"""
