import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_readmes_workload_runs_from_a_wheel_outside_the_checkout(tmp_path):
    """With a new home and no compiler on PATH. Only the dependencies come from the tests' own Python."""
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,) = tmp_path.glob("wdsl-*-py3-none-any.whl")
    venv.create(tmp_path / "env")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-index", wheel], check=True, cwd=tmp_path)
    packages = next((tmp_path / "env").rglob("site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    assert (packages / "wdsl" / "record.schema.json").exists()

    assert re.search(r"wdsl run workloads/quickstart\.wl", (ROOT / "README.md").read_text("utf-8"))
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "TMPDIR") if name in os.environ}
    done = subprocess.run(
        [programs / "wdsl", "run", "example:quickstart", "--strict", "--set", "rounds=1"],
        cwd=tmp_path,
        env=kept | {"HOME": str(tmp_path / "home"), "PATH": str(programs)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(" ok" in line for line in done.stdout.splitlines()) >= 6
