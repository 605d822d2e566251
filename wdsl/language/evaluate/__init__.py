"""Turns a file's syntax tree into cases. It runs nothing, and imports no backend.

`wdsl.language.load` drives it. Each innermost `case` is a sweep, whose lists are its axes:

    workload = wdsl.loads("matmul x { let d = 64; shape = d x [1, 8] x 2 * d }")
    [entry.case.label for entry in workload.entries]    # ["64x1x128 f32", "64x8x128 f32"]

From statements to cases, in order:
    scopes         sorts statements into scopes, and follows `use`
    bindings       ties each expression to its place and to the names that it reads
    overrides      applies `--set`
    sweep          gathers what one innermost case states and inherits
    resolve        finds what each name means in that case
    expressions    turns an expression into a column
    columns        computes a value for all the cases of a sweep at once, within a budget
    entries        expands the columns into cases, and checks the rules between fields

Single values:
    arithmetic     computes exactly with numbers and quantities
    operators      compares values, and builds ranges, shapes and calls
    convert        checks a value against a field, and gives it the form that a case holds
    expectations   reads `expect`
    data_files     takes sizes and types from `file(...)`
    paths          resolves the paths of data and code

Errors and warnings:
    fault_places   finds the text that an error should point at
    unused         checks the statements that no case reached
"""
