"""Which of a library's versions is loaded, and whether the driver can run it."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.cuda_cases import gpu
from wdsl.backends.peers import cublas
from wdsl.base.errors import UnavailableError
from wdsl.hardware.shared_library import library_files
from wdsl.model import Backend


def found(directory, stem, names):
    for name in names:
        (directory / name).touch()
    return [path.name for path in library_files(stem, [directory / "absent", directory])]


@pytest.mark.parametrize("spelling", ["libggml-cpu.so{}", "libggml-cpu{}.dylib"])
@pytest.mark.parametrize("built_last", [".0.9.4", ".0.12.0"])
def test_a_rebuilt_directory_gives_the_build_that_its_links_name(tmp_path, spelling, built_last):
    (tmp_path / spelling.format(".0")).symlink_to(spelling.format(built_last))
    names = map(spelling.format, [".0.9.4", ".0.12.0"])
    assert found(tmp_path, r"ggml-cpu(-[\w.]+)?", names) == [spelling.format(built_last)]


@pytest.mark.parametrize(
    ("stem", "older", "newer"),
    [
        ("ggml-base", "libggml-base.so.0.9.4", "libggml-base.so.0.12.0"),
        ("cublasLt", "cublasLt64_12.dll", "cublasLt64_13.dll"),
        ("mkl_rt", "mkl_rt.2.dll", "mkl_rt.3.dll"),
    ],
)
def test_without_links_the_highest_version_wins(tmp_path, stem, older, newer):
    assert found(tmp_path, stem, [older, newer]) == [newer]


def test_each_variant_is_a_library_of_its_own(tmp_path):
    names = ["libggml-cpu-zen4.so", "libggml-cpu-armv8.2_1.so", "libggml-cpu-armv8.0_1.so"]
    assert found(tmp_path, r"ggml-cpu(-[\w.]+)?", names) == names


@pytest.fixture
def cuda_12_driver(monkeypatch):
    def probe_with(version, driver=(12, 8), capability=75):
        target = replace(gpu("sm_80"), limits={"compute_capability": capability})
        monkeypatch.setattr(cublas.driver, "version", lambda: driver)
        monkeypatch.setattr(cublas.discovery, "targets", lambda backend: [target])
        library = SimpleNamespace(cublasLtGetVersion=lambda: version, file=Path(__file__))
        monkeypatch.setattr(cublas.library, "load", lambda: library)
        return cublas.probe(Backend("cublas"))

    return probe_with


def test_cublas_may_be_newer_than_the_driver_within_one_major_version(cuda_12_driver):
    (target,) = cuda_12_driver(120901)
    assert target.versions["cublas"] == "12.9.1"
    assert target.versions["cublasLt sha256"]


def test_cublas_for_a_later_cuda_is_a_skip_that_names_the_package(cuda_12_driver):
    with pytest.raises(UnavailableError, match=r"needs a driver for CUDA 13.*nvidia-cublas-cu12"):
        cuda_12_driver(130100)


def test_cublas_13_on_a_gpu_before_turing_is_a_skip_that_names_the_package(cuda_12_driver):
    with pytest.raises(UnavailableError, match=r"dropped the GPUs before Turing.*nvidia-cublas-cu12"):
        cuda_12_driver(130100, (13, 0), 70)
    assert cuda_12_driver(120901, (13, 0), 70)
    assert cuda_12_driver(130100, (13, 0), 75)
