"""Runs C that was cross-compiled for aarch64 under qemu-user, on memory that both sides see at one address.

    with arm.program([source], ["product"], features=["dotprod"], defines={"TILE": 8}) as program:
        c = program.share(np.zeros(64, np.int32))
        program.call("product", c, program.share(a_ctypes_structure), 64)

Since addresses agree, a structure may hold pointers (`array.ctypes.data`) to other shared arrays.
"""

import ctypes
import mmap
import shutil
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tests.harness import missing
from wdsl.hardware.cpu import toolchain
from wdsl.hardware.host_target import host_target

SHARED_BYTES = 256 << 20
_SHARED_ADDRESS = 0x20_0000_0000
"""Far from where either Python or qemu maps anything."""


class CrashError(Exception):
    """The emulated program died, as by an instruction that its CPU lacks."""


def target(features=("neon", "dotprod", "i8mm")):
    """An Arm CPU to plan for."""
    return replace(host_target("cpu", ("aarch64", *features)), name="an emulated Arm CPU", vendor="arm")


@contextmanager
def program(sources, functions, features=(), defines=None, cpu="max"):
    """One at a time. `functions` take up to eight integers or pointers. A `cortex-a53` has NEON alone."""
    qemu = shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static")
    if sys.platform != "linux" or not qemu:
        missing("qemu", "the Arm kernels run under qemu-aarch64, which Debian has in qemu-user")
    driver = Path(__file__).with_name("arm_driver.c")
    defines = {**(defines or {}), "FUNCTIONS": ",".join(functions)}
    zig = toolchain.zig_compiler()
    flags = ["-target", "aarch64-linux-none", "-static", "-nostdlib"]
    flags += toolchain.target_flags(zig, "aarch64", features)
    executable, _ = toolchain.build(zig, [driver, *sources], flags, defines, ".elf")
    executable.chmod(0o755)
    file, memory = _shared_memory()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # qemu leaves a core file in its directory when a guest crashes.
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [qemu, "-cpu", cpu, executable], pass_fds=[file.fileno()], cwd=scratch, **pipes
        ) as guest,
    ):
        try:
            yield Program(guest, functions, memory, file.fileno())
        finally:
            guest.kill()


class Program:
    def __init__(self, guest, functions, memory, descriptor):
        self._guest, self._memory, self._used_bytes = guest, memory, 0
        addresses = self._ask([memory.ctypes.data, memory.size, descriptor], len(functions))
        self.addresses = dict(zip(functions, addresses, strict=True))

    def allocate(self, size_bytes):
        """Shared bytes of any content, aligned to 64."""
        start = self._used_bytes
        self._used_bytes += -(-size_bytes // 64) * 64
        assert self._used_bytes <= SHARED_BYTES
        return self._memory[start : start + size_bytes]

    def share(self, value):
        """A shared copy of an array or of a ctypes structure."""
        if isinstance(value, np.ndarray):
            copy = self.allocate(value.nbytes).view(value.dtype).reshape(value.shape)
            copy[...] = value
            return copy
        return type(value).from_buffer(self.share(np.frombuffer(value, np.uint8)))

    def call(self, function, *arguments):
        """Arguments are integers or shared values. Returns the first result register."""
        words = [_word(argument) for argument in arguments]
        return self._ask([self.addresses[function], *words, *[0] * (8 - len(words))], 1)[0]

    def _ask(self, words, reply_words):
        self._guest.stdin.write(struct.pack(f"<{len(words)}q", *words))
        self._guest.stdin.flush()
        reply = self._guest.stdout.read(8 * reply_words)
        if len(reply) < 8 * reply_words:
            raise CrashError(f"status {self._guest.wait()}: {self._guest.stderr.read().decode()}")
        return struct.unpack(f"<{reply_words}q", reply)


def _word(argument):
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return argument if isinstance(argument, int) else ctypes.addressof(argument)


@cache
def _shared_memory():
    file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
    file.truncate(SHARED_BYTES)
    # Python's own mmap takes no address.
    map_file = ctypes.CDLL(None).mmap
    map_file.restype = ctypes.c_void_p
    map_file.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
    protection = mmap.PROT_READ | mmap.PROT_WRITE
    address = map_file(_SHARED_ADDRESS, SHARED_BYTES, protection, mmap.MAP_SHARED, file.fileno(), 0)
    assert address == _SHARED_ADDRESS
    return file, np.frombuffer((ctypes.c_uint8 * SHARED_BYTES).from_address(address), np.uint8)
