"""Runs drivers, libraries and kernels in child processes, so that a crash or a hang costs only one case.

`pool` and `process` run in the parent, `messages` on both sides, and the rest in the child.

    with closing(Workers()) as workers:
        workers.ask(Probe(Backend("numpy")))    # Probed(targets=(...))

pool         keeps a worker for each backend, device and environment
process      starts and ends one child, and says why it died
messages     the requests, their answers, and the pipe that carries them
main         the worker's program
child        sets up the child's pipe, and ends the child with its parent
measure      one round of one case
sampler      the samples of a round, alone or in turns
passes       the order of the verification passes
placement    gives a library's threads a core each
conditions   the speed of the CPU during a round
gpu_watch    a GPU's clocks and throttle reasons
warnings     the warnings that follow from how a round was timed
own_code     reports each of the user's files as it is read
imports      sees which of the user's files Python runs
"""
