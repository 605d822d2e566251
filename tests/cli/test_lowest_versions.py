"""The lower bounds in pyproject.toml."""

import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LOWEST = re.compile(r"([\w-]+)>=([\d.]+)")


def test_every_dependency_has_a_lower_bound():
    assert [each for each in PROJECT["dependencies"] if not LOWEST.match(each)] == []


@pytest.mark.heavy
@pytest.mark.timeout(1800)
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the oldest releases have no wheels for this Python")
def test_wdsl_works_with_the_lowest_versions_that_it_allows(tmp_path):
    """Their own dependencies are the newest, as for a user who already has one old package."""
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    environment = os.environ | {"PYTHONPATH": "", "WDSL_CACHE": str(tmp_path / "cache")}

    def run(program, *arguments):
        command = [programs / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    pins = [LOWEST.match(each).expand(r"\1==\2") for each in PROJECT["dependencies"]]
    run("python", "-m", "pip", "install", "--quiet", ROOT, *pins)
    assert "--allow-code" in run("wdsl", "run", "--help")
    assert run("wdsl", "run", "example:quickstart", "--strict", "-o", "quick.json").count(" ok") >= 6
    assert "vegaEmbed" in run("wdsl", "report", "quick.json", "--format", "html")
    assert "does not start" not in run("wdsl", "devices", "--format", "json")
    (tmp_path / "formats.wl").write_text(
        "matmul x { shape = 8x8x256; a = [nvfp4, f8_e4m3]; backend = numpy }"
    )
    run("wdsl", "run", "formats.wl", "--strict")
    run("python", "-c", "from pynvml import nvmlDeviceGetCurrentClocksEventReasons")
