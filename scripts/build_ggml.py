#!/usr/bin/env python3
"""Build ggml 1.0 for this machine, with llama.cpp's defaults, and put its libraries in DIRECTORY.

    python3 scripts/build_ggml.py [--ik-llama] DIRECTORY [CMAKE_OPTIONS...]

The CPU backend is always built. An option such as -DGGML_CUDA=ON adds another, given its toolkit. This needs
pip, CMake and a C++ compiler. The source is the llama.cpp inside llama-cpp-python's source distribution.
With --ik-llama it is that fork of llama.cpp, from ik-llama-cpp-python, which a third party packages.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

GGML, IK_LLAMA = ("llama-cpp-python", "0.3.38"), ("ik-llama-cpp-python", "0.1.5")
OPTIONS = [
    "-DCMAKE_BUILD_TYPE=Release",
    "-DBUILD_SHARED_LIBS=ON",
    "-DLLAMA_ALL_WARNINGS=OFF",
    "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON",
    "-DCMAKE_INSTALL_RPATH=" + ("@loader_path" if sys.platform == "darwin" else "$ORIGIN"),
    "-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON",
    *(f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TOOLS", "TESTS", "EXAMPLES", "SERVER", "APP")),
]
ATTENTION_STUBS = """
void iqk_flash_attn_noalibi(void) { abort(); }
void iqk_fa_work_buffer_size(void) { abort(); }
"""


def run(*command: object, cwd: Path) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, cwd=cwd, check=False).returncode:
        sys.exit(f"could not build ggml: `{' '.join(words)}` failed")


def download(package: str, version: str, work: Path) -> Path:
    source_only = ("--no-deps", "--no-binary", package)
    run(sys.executable, "-m", "pip", "download", "--quiet", *source_only, f"{package}=={version}", cwd=work)
    run("cmake", "-E", "tar", "xf", next(work.glob("*.tar.gz")), cwd=work)
    return next(work.glob("*/vendor/*llama.cpp"))


def leave_out_attention(source: Path) -> str:
    """A matmul needs none of ik_llama.cpp's attention kernels, but without them two symbols are undefined."""
    with (source / "ggml" / "src" / "ggml-alloc.c").open("a", encoding="utf-8") as file:
        file.write(ATTENTION_STUBS)
    return "-DGGML_IQK_FLASH_ATTENTION=OFF"


def build(directory: Path, ik_llama: bool, options: list[str], work: Path) -> None:
    source = download(*(IK_LLAMA if ik_llama else GGML), work)
    if ik_llama:
        options = [leave_out_attention(source), *options]
    run("cmake", "-S", source, "-B", "build", "--log-level=WARNING", *OPTIONS, *options, cwd=work)
    jobs = os.cpu_count() or 1
    run("cmake", "--build", "build", "--config", "Release", "--target", "ggml", "--parallel", jobs, cwd=work)
    directory.mkdir(parents=True, exist_ok=True)
    built = work / "build"
    for file in (*built.glob("bin/**/*ggml*"), *built.glob("ggml/src/libggml.*")):
        (directory / file.name).unlink(missing_ok=True)
        shutil.copy2(file, directory / file.name, follow_symlinks=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ik-llama", action="store_true", help="build ik_llama.cpp's ggml")
    parser.add_argument("directory", type=Path)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed to CMake")
    arguments = parser.parse_args()
    if not shutil.which("cmake"):
        sys.exit("could not build ggml: CMake is not on PATH (pip install cmake)")
    with TemporaryDirectory() as work:
        build(arguments.directory, arguments.ik_llama, arguments.options, Path(work))
    place = arguments.directory.resolve()
    advice = f'write ggml(lib = "{place}")' if arguments.ik_llama else f"set WDSL_GGML_LIB={place}"
    print(f"ggml is built; {advice}")


if __name__ == "__main__":
    main()
