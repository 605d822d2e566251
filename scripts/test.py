#!/usr/bin/env python3
"""Install all that the tests need, then run the linters and the tests.

    python3 scripts/test.py [PYTEST_ARGUMENTS...]

Python packages and a build of ggml go into .venv, and programs from conda-forge into .tools. Debian's
packages are installed only when this runs as root. Whatever was installed must then work: its tests fail
where they would have skipped.
With CI=true, so does anything that could not be installed. Given arguments, only pytest runs.
"""

import os
import platform
import shutil
import subprocess
import sys
import venv
from ctypes.util import find_library
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
TOOLS = ROOT / ".tools"
GGML = BIN.parent / "ggml"
LINUX_X86 = sys.platform == "linux" and platform.machine() == "x86_64"
TORCH = "torch==2.13.0"
CONDA_PACKAGES = [
    "mesa-lavapipe",
    "libvulkan-loader",
    "vulkan-validation-layers",
    "glslang=16",
    "llama.cpp=9222",
]


def succeeds(*command: object) -> bool:
    print("+", *command, flush=True)
    return subprocess.run([str(word) for word in command], cwd=ROOT, check=False).returncode == 0


def pip(*packages: str) -> bool:
    return succeeds(BIN / "python", "-m", "pip", "install", "--quiet", "--no-compile", *packages)


def apt(*packages: str) -> bool:
    if not shutil.which("apt-get") or os.geteuid() != 0:
        return False
    install = ("apt-get", "install", "-y", "-qq", "--no-install-recommends", "-o", "Dpkg::Use-Pty=0")
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    return succeeds("apt-get", "update", "-qq") and succeeds(*install, *packages)


def conda_tools() -> bool:
    """lavapipe with cooperative matrices, the validation layers, glslang, and a ggml with Vulkan."""
    stamp, wanted = TOOLS / "packages.txt", " ".join(CONDA_PACKAGES)
    if not (stamp.exists() and stamp.read_text() == wanted):
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        action = "install" if (TOOLS / "conda-meta").exists() else "create"
        options = ("-y", "-q", "-p", TOOLS, "--override-channels", "-c", "conda-forge")
        if not (LINUX_X86 and conda and succeeds(conda, action, *options, *CONDA_PACKAGES)):
            return False
        stamp.write_text(wanted)
    # Only the loader and the layers go on the library path, as the rest of conda's libraries would displace
    # the system's. The layers do not load once numpy has brought in an older C++ runtime.
    loader = TOOLS / "loader"
    loader.mkdir(exist_ok=True)
    for name in ("libvulkan.so.1", "libVkLayer_khronos_validation.so", "libstdc++.so.6", "libgcc_s.so.1"):
        if not (loader / name).exists():
            (loader / name).symlink_to(f"../lib/{name}")
    extend("LD_LIBRARY_PATH", loader)
    extend("VK_ADD_DRIVER_FILES", next(TOOLS.glob("share/vulkan/icd.d/lvp_icd*.json")))
    extend("VK_ADD_LAYER_PATH", TOOLS / "share/vulkan/explicit_layer.d")
    os.environ["PATH"] += os.pathsep + str(TOOLS / "bin")
    os.environ.setdefault("WDSL_TEST_GGML_VULKAN_LIB", str(TOOLS / "lib"))
    return True


def ggml_cpu() -> bool:
    """ggml 1.0, for the CPU alone: its Vulkan backend would take ten minutes to build."""
    if "WDSL_GGML_LIB" in os.environ:
        return True
    script, stamp = ROOT / "scripts" / "build_ggml.py", GGML / "built-by.txt"
    if not (stamp.exists() and stamp.read_text() == script.read_text()):
        tools = (shutil.which("c++") and shutil.which("make")) or apt("g++", "make")
        cmake = shutil.which("cmake") or pip("cmake")
        if not (tools and cmake and succeeds(BIN / "python", script, GGML)):
            return False
        stamp.write_text(script.read_text())
    os.environ["WDSL_GGML_LIB"] = str(GGML)
    return True


def extend(variable: str, path: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, (str(path), os.environ.get(variable))))


def install() -> dict[str, str | None]:
    """For each thing that tests may need: None if it is there, else what would bring it."""
    if not BIN.exists():
        venv.create(BIN.parent, with_pip=True)
    if not pip("--editable", ".[dev,mpi]"):
        sys.exit("could not install wdsl and its test tools")
    extend("PATH", BIN)
    conda = conda_tools()
    vulkan = conda or apt("mesa-vulkan-drivers", "libvulkan1", "vulkan-validationlayers")
    pocl = Path("/etc/OpenCL/vendors/pocl.icd").exists() or apt("pocl-opencl-icd")
    opencl = (LINUX_X86 and pip("--editable", ".[opencl-cpu]")) or pocl
    # The mpiexec on PATH may be another environment's, whose library mpi4py cannot find.
    mpi = (shutil.which("mpiexec") and succeeds(BIN / "python", "-c", "import mpi4py.MPI")) or pip("mpich")
    qemu = shutil.which("qemu-aarch64") or apt("qemu-user")
    clblast = find_library("clblast") or apt("libclblast1")
    clang = any(shutil.which(f"clang{suffix}") for suffix in ("", "-15", "-16")) or apt("clang")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or apt("chromium")
    nvrtc = sys.platform != "darwin" and pip("--editable", ".[cuda]", "cuda-toolkit[nvdisasm]")
    torch = pip(TORCH)
    needs_conda = "put micromamba, mamba or conda on PATH (Linux on x86-64)"
    found = {
        "cpu": (True, ""),
        "numpy": (True, ""),
        "python": (True, ""),
        "nvrtc": (nvrtc, "use Linux or Windows, for which NVIDIA has packages"),
        "torch": (torch, f"install {TORCH}"),
        "vulkan": (vulkan, f"{needs_conda}, or install Mesa's Vulkan drivers and the validation layers"),
        "glslang": (conda, needs_conda),
        "clang": (clang, "install clang"),
        "ggml": (ggml_cpu(), "install a C++ compiler and make, or set WDSL_GGML_LIB"),
        "ggml-vulkan": (conda, f"{needs_conda}, or set WDSL_GGML_LIB to a build with Vulkan"),
        "opencl": (opencl, "install PoCL"),
        "pocl": (pocl, "install PoCL"),
        "mpi": (mpi, "install an MPI"),
        "qemu": (qemu, "install qemu-user"),
        "clblast": (clblast and opencl, "install CLBlast"),
        "chromium": (chromium, "install Chromium"),
    }
    return {what: None if there else remedy for what, (there, remedy) in found.items()}


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything has checked the version)
        sys.exit("wdsl needs Python 3.11 or later")
    # The tests start Python hundreds of times, and each start would compile its modules again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    lacking = install()
    in_ci = os.environ.get("CI") == "true"
    os.environ["WDSL_TEST_REQUIRE"] = ",".join(what for what in lacking if in_ci or not lacking[what])
    linters = [("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)]
    passed = [succeeds(BIN / name, *arguments) for name, *arguments in ([] if sys.argv[1:] else linters)]
    for what, remedy in lacking.items():
        if remedy:
            print(f"LEFT OUT: {what} could not be installed, so its tests skip unless you have it; {remedy}")
    workers = min(os.cpu_count() or 1, 8)
    passed.append(
        succeeds(BIN / "python", "-m", "pytest", "-q", "-n", workers, "--dist=worksteal", *sys.argv[1:])
    )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
