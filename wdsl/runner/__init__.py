"""Measures planned cases in other processes, and turns the measurements into a record.

Each round of a block runs in fresh workers. `wdsl.run` drives this package as follows.

    journal = Journal(None, "", resume=False)
    with closing(Machine()) as machine:
        Rounds(rows, machine, journal, dump=None, on_step=print).run_as_planned()
    record = record_of(rows, journal, source, environment.describe(), hostnames=False)

rounds          the order of work
pairs           samples a case and its baseline in turns
settling        goes on with rounds until each case has a verdict, for `ab`
machine         sends each request to a worker or to MPI ranks
workers/        the processes that load drivers and run kernels
mpi/            runs a case on several ranks at once
turns           measures several jobs side by side, for tuning
sampling        warm-up, and the rules for when to stop
other_load      what else the CPU is doing meanwhile
operand_store   the directory in which workers share costly operands
variables       the environment variables that bear on speed
journal         keeps each finished round, for `--resume`
interrupts      keeps Ctrl-C from costing the record
results         turns a case's rounds into its result
speedups        gives a speedup and its interval
expectations    tests each `expect`
ceilings        caches the devices' ceilings, and gives each result its share
environment     describes the machine
privacy         takes the user's and the host's names out of a record
recording       puts the record together
"""
