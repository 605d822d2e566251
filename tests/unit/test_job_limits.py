"""What a scheduler, a container or a launcher tells a process, on made-up files and environments."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from wdsl.base import host
from wdsl.base.errors import InputError, UnavailableError
from wdsl.cli.among_ranks import among_ranks
from wdsl.runner import variables
from wdsl.runner.mpi import ranks
from wdsl.runner.workers.pool import Workers

GIB = 1 << 30
UNIFIED = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
SEPARATE = """\
33 25 0:29 {0} /sys/fs/cgroup/cpu,cpuacct rw shared:13 - cgroup cgroup rw,cpu,cpuacct
34 25 0:30 {0} /sys/fs/cgroup/memory rw shared:14 - cgroup cgroup rw,memory
35 25 0:31 {0} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset"""
MACHINES = {
    "slurm on version 2": (
        "0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_0",
        UNIFIED,
        {
            "system.slice/slurmstepd.scope/job_7/step_0/user/task_0/memory.max": "max",
            "system.slice/slurmstepd.scope/job_7/step_0/user/task_0/cpu.max": "max 100000",
            "system.slice/slurmstepd.scope/job_7/step_0/user/memory.max": 3 * GIB,
            "system.slice/slurmstepd.scope/job_7/memory.max": 2 * GIB,
            "system.slice/slurmstepd.scope/job_7/cpu.max": "400000 100000",
        },
    ),
    "slurm on version 1": (
        "5:cpuset:/\n4:memory:/slurm/uid_9/job_7/step_0\n3:cpu,cpuacct:/slurm/uid_9/job_7\n0::/system.slice",
        SEPARATE.format("/"),
        {
            "memory/slurm/uid_9/job_7/step_0/memory.limit_in_bytes": 9223372036854771712,
            "memory/slurm/uid_9/job_7/memory.limit_in_bytes": 2 * GIB,
            "cpu,cpuacct/slurm/uid_9/job_7/cpu.cfs_quota_us": 450000,
            "cpu,cpuacct/slurm/uid_9/job_7/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
        },
    ),
    "docker on version 1": (
        "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        SEPARATE.format("/docker/abc"),
        {
            "memory/memory.limit_in_bytes": 2 * GIB,
            "cpu,cpuacct/cpu.cfs_quota_us": 200000,
            "cpu,cpuacct/cpu.cfs_period_us": 50000,
        },
    ),
    "docker on version 2": ("0::/", UNIFIED, {"memory.max": 2 * GIB, "cpu.max": "400000 100000"}),
}


@pytest.mark.parametrize("machine", MACHINES)
def test_the_tightest_control_group_bounds_memory_and_cores(monkeypatch, machine):
    groups, mounts, limits = MACHINES[machine]
    files = {f"/sys/fs/cgroup/{path}": str(limit) for path, limit in limits.items()}
    files |= {"/proc/self/cgroup": groups, "/proc/self/mountinfo": mounts}
    monkeypatch.setattr(host, "read_text", lambda path: files.get(path.as_posix(), ""))
    monkeypatch.setattr(host, "allowed_cores", lambda: [{cpu} for cpu in range(64)])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GIB))
    assert (host.memory_bytes(), host.usable_cores()) == (2 * GIB, 4)
    files.clear()
    assert (host.memory_bytes(), host.usable_cores()) == (512 * GIB, 64)


PALS = {"PALS_RANKID": 0, "PALS_LOCAL_SIZE": 1}
SRUN_SHELL = {"SLURM_STEP_NUM_TASKS": 4, "PMI_SIZE": 4, "SLURM_PTY_PORT": 44263, "SLURM_TASK_PID": 1}


@pytest.fixture
def ranks_joined(monkeypatch):
    """How many ranks `wdsl run` finds itself among, where MPI sees `mpi_size`, or is missing."""

    def join(environment, mpi_size, terminal="/dev/pts/0"):
        def start_mpi():
            if mpi_size is None:
                raise UnavailableError("ranks need mpi4py")
            return SimpleNamespace(size=mpi_size, rank=0, finish=lambda: None)

        monkeypatch.setattr(os, "environ", {name: str(value) for name, value in environment.items()})
        monkeypatch.setattr(ranks, "Ranks", start_mpi)
        monkeypatch.setattr(psutil.Process, "terminal", lambda self: terminal, raising=False)
        with among_ranks() as joined:
            return joined.size if joined else 1

    return join


@pytest.mark.parametrize("environment", [PALS, SRUN_SHELL], ids=["pals", "srun --pty"])
@pytest.mark.parametrize("mpi_size", [1, None])
def test_a_lone_process_runs_alone(ranks_joined, environment, mpi_size):
    assert ranks_joined(environment, mpi_size) == 1


def test_a_command_in_sruns_shell_does_not_wait_for_the_steps_other_tasks(ranks_joined):
    assert ranks_joined(SRUN_SHELL, 4) == 1


def test_one_pals_rank_on_each_node_is_several(ranks_joined):
    assert ranks_joined(PALS, 4) == 4


@pytest.mark.parametrize(
    ("environment", "terminal"),
    [
        (PALS | {"PALS_RANKID": 1}, None),
        (PALS | {"PALS_LOCAL_SIZE": 4}, None),
        (SRUN_SHELL, None),
        (SRUN_SHELL | {"SLURM_TASK_PID": os.getpid()}, "/dev/pts/0"),
        (SRUN_SHELL | {"OMPI_COMM_WORLD_SIZE": 4}, "/dev/pts/0"),
        (SRUN_SHELL | {"MPI_LOCALNRANKS": 4}, "/dev/pts/0"),
    ],
)
def test_several_processes_join_or_are_refused(ranks_joined, environment, terminal):
    assert ranks_joined(environment, 4, terminal) == 4
    with pytest.raises(InputError, match="several processes"):
        ranks_joined(environment, 1, terminal)


@pytest.mark.parametrize(
    ("name", "reaches_ranks"),
    [
        ("HIP_VISIBLE_DEVICES", False),
        ("ROCR_VISIBLE_DEVICES", False),
        ("GGML_VK_VISIBLE_DEVICES", False),
        ("GGML_VK_DISABLE_FUSION", True),
        ("GGML_VK_OF_A_LATER_RELEASE", True),
    ],
)
def test_variables_that_place_or_tune_a_gpu_are_recorded(monkeypatch, name, reaches_ranks):
    monkeypatch.setenv(name, "1")
    assert variables.recorded()[name] == "1"
    assert (f"{name}=1" in variables.for_ranks()) == reaches_ranks


def test_on_macos_a_worker_searches_the_sdk_and_homebrew_for_the_vulkan_loader(monkeypatch):
    Workers()  # What it imports must not see the other platform.
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("VULKAN_SDK", "/sdk")
    monkeypatch.setenv("DYLD_FALLBACK_LIBRARY_PATH", "/mine")
    searched = Workers()._environment["DYLD_FALLBACK_LIBRARY_PATH"]
    assert searched == "/mine:/sdk/lib:/usr/local/lib:/opt/homebrew/lib:/usr/lib"
