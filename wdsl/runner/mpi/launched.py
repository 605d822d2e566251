"""Tells from environment variables whether an MPI launcher started this process."""

import os

import psutil


def among_several() -> bool:
    """Say whether this process is surely one of several that `mpiexec` or `srun` started."""
    sizes = ["OMPI_COMM_WORLD_SIZE", "PALS_LOCAL_SIZE"]
    if not _typed_into_sruns_shell():
        sizes += ["SLURM_STEP_NUM_TASKS", "PMI_SIZE"]
    elif "MPI_LOCALNRANKS" in os.environ:  # Then MPICH's or Intel's mpiexec set PMI_SIZE, and not Slurm.
        sizes.append("PMI_SIZE")
    return any(_number(name) > 1 for name in sizes) or _number("PALS_RANKID") > 0


def only_mpi_can_tell() -> bool:
    """Say whether this is rank 0 under the PALS launcher, whose variables do not give the job's size."""
    return "PALS_RANKID" in os.environ and not among_several()


def _typed_into_sruns_shell() -> bool:
    """Detect a shell from `srun --pty`. It has its step's size, but no other task runs its commands.

    The tasks of a further `srun` inherit SLURM_PTY_PORT from that shell, but not its terminal.
    """
    return (
        "SLURM_PTY_PORT" in os.environ
        and _number("SLURM_TASK_PID") != os.getpid()
        and psutil.Process().terminal() is not None
    )


def _number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0
