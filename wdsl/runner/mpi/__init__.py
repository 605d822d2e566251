"""Runs a case on many MPI ranks at once, and makes one measurement of their times.

Rank 0 gets the cases from the runner and passes them on. With four ranks, this file times two groups of two:

    matmul health { shape = 4096x4096x4096; ranks = 4; group = 2 }

    launched.py  tells from the environment whether `mpiexec` or `srun` started this process
    ranks.py     keeps the ranks in step while each one supervises a worker of its own
    groups.py    combines the ranks' reports into one measurement, with a time for each group
"""
