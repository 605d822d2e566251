"""Turns the text of a `.wl` file into a workload, which is the list of cases to measure.

    >>> from wdsl.language.load import loads
    >>> [entry.case.n for entry in loads("matmul t { shape = 64 x [1, 8] x 256 }").entries]
    [1, 8]

Nothing here touches a device or runs a user's code.

    load          returns the workload of a file or a text, or raises its errors
    analyze       returns the tree and the diagnostics of any text, and never raises
    sources       finds, reads and parses a workload's files
    vocabulary    lists the built-in words and functions
    syntax/       turns text into a tree, and a tree into canonical text
    evaluate/     turns a tree into cases
"""
