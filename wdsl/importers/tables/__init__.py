"""Reads tables.

table      reads any table of sizes
cutlass    reads the table that CUTLASS's profiler writes
rows       splits lines into cells
cells      reads the names of columns, and the sizes, types and transposes in them
figures    reads a column of times or rates
"""
