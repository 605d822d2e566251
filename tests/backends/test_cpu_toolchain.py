"""The compiler's cache, the fallback compiler, and the reading of CPU features."""

import ctypes
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.cases import matmul
from tests.harness import assert_correct, job_for, missing, target_of
from wdsl.backends.cpu import problem
from wdsl.base.errors import UnavailableError
from wdsl.base.host import read_text
from wdsl.hardware.cpu import features, toolchain
from wdsl.model import Backend
from wdsl.planning.lower import kernel_of


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("WDSL_CACHE", str(tmp_path / "cache"))
    (tmp_path / "base.h").write_text("#define BASE 40\n")
    path = tmp_path / "answer.c"
    path.write_text(
        '#include "export.h"\n#include "base.h"\nWDSL_EXPORT int answer(void) { return BASE + MORE; }'
    )
    return path


@pytest.fixture
def choose_compiler(monkeypatch):
    def choose(command):
        monkeypatch.setenv("WDSL_CC", command)
        toolchain.compiler.cache_clear()

    yield choose
    toolchain.compiler.cache_clear()


def built(source, more=2):
    return toolchain.load_library(source, defines={"MORE": more})


def test_the_cache_is_keyed_on_macros_and_on_included_files(source):
    first = Path(built(source)._name)
    made = first.stat().st_mtime_ns
    assert Path(built(source)._name).stat().st_mtime_ns == made
    assert built(source, more=3).answer() == 43
    first_sha256 = built(source).source_sha256
    source.with_name("base.h").write_text("#define BASE 50\n")
    assert built(source).answer() == 52
    assert built(source).source_sha256 != first_sha256


@pytest.mark.parametrize("command", ["", "gcc"])
def test_the_cache_sees_a_header_that_is_the_systems_or_that_appears(
    source, choose_compiler, monkeypatch, command
):
    if command and not shutil.which(command):
        pytest.skip("there is no gcc")
    choose_compiler(command)
    system = source.with_name("a #1 system")
    system.mkdir()
    monkeypatch.setenv("C_INCLUDE_PATH", str(system))
    source.with_name("base.h").write_text(
        '#if __has_include("new $ one.h")\n#include "new $ one.h"\n#else\n#include <mine.h>\n#endif\n'
    )
    for base, header in enumerate([system / "mine.h", system / "mine.h", source.with_name("new $ one.h")]):
        header.write_text(f"#define BASE {base}\n")
        assert built(source).answer() == base + 2


def test_for_windows_zig_builds_no_c_library(source, monkeypatch):
    zig = toolchain.compiler()
    if not zig.is_zig or features.host_architecture() != "x86_64":
        pytest.skip("this needs ziglang on x86-64")
    for_windows = zig._replace(command=(*zig.command, "-target", "x86_64-windows-gnu"))
    monkeypatch.setattr(toolchain, "compiler", lambda: for_windows)
    monkeypatch.setattr(toolchain, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(toolchain, "Library", lambda path: SimpleNamespace(path=Path(path)))
    source.write_text(
        '#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n#include "export.h"\n'
        "WDSL_EXPORT float f(int n) { float big[9000]; memcpy(big, malloc(n), n); return tanhf(big[n]); }"
    )
    assert toolchain.load_library(source, ["avx2"]).path.read_bytes().startswith(b"MZ")
    assert sum(path.suffix in (".o", ".obj") for path in (source.parent / "cache").rglob("*")) < 10


def test_a_damaged_library_is_rebuilt(source):
    path = Path(built(source)._name)
    whole = path.read_bytes()
    path.unlink()
    path.write_bytes(whole[: len(whole) // 2])
    rebuilt = Path(built(source)._name)
    assert rebuilt.stat().st_size == len(whole)
    assert ctypes.CDLL(shutil.copy(rebuilt, source.with_name("fresh.so"))).answer() == 42


def test_builds_at_once_share_the_cache(source):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: built(source).answer(), range(3))) == [42] * 3
    assert all(path.is_file() for path in (source.parent / "cache" / "cpu").glob("[0-9a-f]*"))


def test_a_compiler_that_does_not_run_is_a_skip(choose_compiler):
    choose_compiler("no-such-compiler")
    with pytest.raises(UnavailableError, match="no-such-compiler"):
        toolchain.compiler()


@pytest.mark.parametrize(("a", "n"), [("q5_K", 23), ("i8", 23), ("f16", 1)])
def test_gcc_builds_each_family(choose_compiler, a, n):
    target_of("cpu")
    if not shutil.which("gcc"):
        pytest.skip("there is no gcc")
    choose_compiler("gcc")
    assert not toolchain.compiler().is_zig
    assert_correct(matmul(37, n, 512, a))


@pytest.mark.parametrize(
    ("path", "a"), [("avx512", "f64"), ("avx512_vnni", "iq4_xs"), ("avx512_bf16", "bf16")]
)
def test_avx512_builds_on_any_x86(path, a):
    if features.host_architecture() != "x86_64":
        missing("x86_64", "this is another architecture")
    job = job_for(
        matmul(64, 96, 256, a, backend=Backend("cpu", path=path)),
        target=replace(target_of("cpu"), features=(path,)),
    )
    library = toolchain.load_library(
        job.kernel_file, kernel_of(job).requires, problem.defines(job.case, job.plan)
    )
    assert hasattr(library, "wdsl_task")


@pytest.mark.parametrize(
    ("leaf_7_ecx", "xcr0", "expected"),
    [
        (1 << 11, 0xE7, ("avx2", "avx512", "avx512_vnni", "avx512_bf16")),
        (0, 0xE7, ("avx2", "avx512")),
        (1 << 11, 0x07, ("avx2",)),
        (1 << 11, 0x03, ()),
    ],
)
def test_a_feature_needs_those_below_it_and_a_system_that_saves_its_registers(leaf_7_ecx, xcr0, expected):
    extensions = features.x86_extensions(2**32 - 1, 2**32 - 1, leaf_7_ecx, 1 << 5, xcr0)
    assert features.features_among("x86_64", extensions) == expected


def test_the_probe_agrees_with_linux():
    flags = set(read_text(Path("/proc/cpuinfo")).split())
    if not flags:
        pytest.skip("there is no /proc/cpuinfo")
    names = {"avx2": "avx2", "avx512": "avx512vl", "avx512_vnni": "avx512_vnni", "avx512_bf16": "avx512_bf16"}
    names |= {"neon": "asimd", "dotprod": "asimddp", "i8mm": "i8mm"}
    assert set(target_of("cpu").features[1:]) == {name for name, flag in names.items() if flag in flags}


@pytest.mark.parametrize("spelling", ["{}", '"{}" -O1'])
def test_a_compilers_path_may_hold_spaces(choose_compiler, tmp_path, spelling):
    program = tmp_path / "Program Files" / "cc"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho cc 1.0\n")
    program.chmod(0o755)
    choose_compiler(spelling.format(program))
    assert (toolchain.compiler().command[0], toolchain.compiler().version) == (str(program), "cc 1.0")


@pytest.mark.parametrize(
    ("python", "expected"),
    [("win-amd64", "x86_64"), ("win-arm64", "aarch64"), ("macosx-11.0-universal2", "aarch64")],
)
def test_on_arm_kernels_are_built_for_the_python_that_loads_them(monkeypatch, python, expected):
    monkeypatch.setattr(features.platform, "machine", lambda: "ARM64")
    monkeypatch.setattr(features.sysconfig, "get_platform", lambda: python)
    assert features.host_architecture.__wrapped__() == expected


def test_the_cache_sees_a_change_to_a_bundled_header(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "_HEADERS", tmp_path)
    (tmp_path / "k.c").write_text('#include "answer.h"\nint answer(void) { return ANSWER; }')
    libraries = []
    for answer in (1, 1, 2):
        (tmp_path / "answer.h").write_text(f"#define ANSWER {answer}")
        libraries.append(toolchain.load_library(tmp_path / "k.c"))
    assert [library.answer() for library in libraries] == [1, 1, 2]
    assert libraries[0].source_sha256 == libraries[1].source_sha256 != libraries[2].source_sha256
