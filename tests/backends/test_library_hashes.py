"""A device's `versions` tell two builds of a library apart."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
import threadpoolctl

import wdsl
from tests.harness import missing, target_of
from wdsl.backends.peers import library_hashes as hashing
from wdsl.hardware.shared_library import SharedLibrary, library_files


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def test_compare_names_the_library_that_differs_between_two_builds_of_ggml(two_builds):
    old, new = (run_on(build) for build in two_builds)
    (differing,) = (each for each in wdsl.compare(old, new).environment if each.what.startswith("library g"))
    assert differing.what == "library ggml-cpu sha256"
    assert [differing.old, differing.new] == [sha256(cpu_module(build)) for build in two_builds]


@pytest.fixture
def two_builds(tmp_path):
    """They differ by a byte after the end of the CPU's module."""
    installed = Path(os.environ.get("WDSL_GGML_LIB", tmp_path))
    if len(library_files(r"ggml-cpu(-[\w.]+)?", [installed])) != 1:
        missing("ggml", "WDSL_GGML_LIB names no build with one CPU module")
    builds = [tmp_path / "old", tmp_path / "new"]
    for build in builds:
        build.mkdir()
        for file in installed.glob("lib*"):
            if file.name.startswith(("libggml-base", "libggml-cpu")):
                shutil.copy(file, build, follow_symlinks=False)
            elif not file.name.startswith("libggml"):
                (build / file.name).symlink_to(file)
    with cpu_module(builds[1]).open("ab") as module:
        module.write(b"\0")
    return builds


def cpu_module(build):
    return library_files(r"ggml-cpu(-[\w.]+)?", [build])[0]


def run_on(*builds):
    libs = ", ".join(f'"{build}"' for build in builds)
    text = f"matmul x {{ shape = 8x8x32; rounds = 1; reps = 1; backend = ggml(lib = [{libs}]) }}"
    return wdsl.run(wdsl.loads(text), allow_code=True)


def test_a_record_of_two_builds_has_the_hash_of_each(two_builds):
    hashes = [device.versions["ggml-cpu sha256"] for device in run_on(*two_builds).environment.devices]
    assert hashes == [sha256(cpu_module(build)) for build in two_builds]


def test_numpy_has_the_hash_of_its_blas():
    hashes = target_of("numpy").versions.values()
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    if not blas:
        pytest.skip("this numpy's BLAS is the system's own")
    assert any(sha256(Path(each["filepath"])) in hashes for each in blas)


def test_clblast_has_its_hash():
    assert len(target_of("clblast").versions["clblast sha256"]) == 16


def test_a_file_is_read_again_only_when_it_changes(tmp_path, monkeypatch):
    library = tmp_path / "libblas.so"
    library.write_bytes(b"old")
    first = hashing.library_hashes({"blas": library, "absent": None})
    assert first == {"blas sha256": sha256(library)}
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert hashing.library_hashes({"blas": library}) == first
    rebuilt = tmp_path / "rebuilt"
    rebuilt.write_bytes(b"new")
    os.utime(rebuilt, ns=(0, library.stat().st_mtime_ns))
    rebuilt.replace(library)
    assert hashing.library_hashes({"blas": library}) == {"blas sha256": sha256(library)}


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="only Linux's loader is given bare names")
def test_a_library_that_the_system_found_has_a_file():
    assert SharedLibrary("libm.so.6", {}).file.is_file()
