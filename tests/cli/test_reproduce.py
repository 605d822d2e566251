import getpass
import json
import shutil
import socket
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import wdsl as library
from tests.harness import target_of

SCHEMA = json.loads((Path(library.__file__).parent / "record.schema.json").read_text())
VERSION_1 = Path(__file__).parent.parent / "records" / "version-1.json"


def test_a_record_reproduces_in_another_directory_from_itself_and_its_data(wdsl):
    wdsl.write("project/lib/sizes.wl", "let tokens = 3")
    wdsl.write("code/mine.py", "def product(a, b):\n    return lambda: a @ b\n")
    np.save(wdsl.directory / "project/weights.npy", np.arange(35, dtype=np.float32).reshape(5, 7))
    text = """
        use "lib/sizes.wl"
        matmul x {
          n = tokens; a_data = file("weights.npy")
          backend = [numpy, python(call = "../code/mine.py:product")]
        }
        matmul left-out { shape = 1x1x1 }
    """
    file = wdsl.workload(text, "project/bench.wl")
    wdsl("run", file, "--allow-code", "--set", "seed=7", "--only", "x", "-o", "old.json")
    (wdsl.directory / "away").mkdir()
    (wdsl.directory / "old.json").rename(wdsl.directory / "away/old.json")
    (wdsl.directory / "project").rename(wdsl.directory / "moved")
    (wdsl.directory / "moved/weights.npy").rename(wdsl.directory / "moved/renamed.npy")
    shutil.rmtree(wdsl.directory / "code")

    away = {"cwd": wdsl.directory / "away"}
    assert "--data" in wdsl("reproduce", "old.json", "--allow-code", status=2, **away).stderr
    assert "--allow-code" in wdsl("reproduce", "old.json", "--data", "../moved", status=2, **away).stderr
    arguments = ("reproduce", "old.json", "--allow-code", "--data", "../moved", "-o", "new.json")
    compared = wdsl.json(*arguments, "--tolerance", "99%", status=None, **away)
    assert [each["name"] for each in compared["results"]] == ["x", "x"]
    assert all(each["speedup"] > 0 for each in compared["results"])
    old, new = wdsl.read("away/old.json"), wdsl.read("away/new.json")
    for key in ("case", "inputs_sha256", "status"):
        assert [each[key] for each in new["results"]] == [each[key] for each in old["results"]]
    assert new["source"]["code"] == old["source"]["code"]
    jsonschema.validate(new, SCHEMA)


def test_embedded_files_stay_inside_a_temporary_directory(wdsl):
    wdsl("run", wdsl.workload("matmul x { shape = 2x2x2; backend = numpy }"), "-o", "r.json")
    record, target = wdsl.read("r.json"), wdsl.directory / "escaped.py"
    for path, status in ((str(target), None), ("../" * 40 + str(target), 2)):
        record["source"]["code"] = {path: "pass"}
        wdsl.write("r.json", json.dumps(record))
        wdsl("reproduce", "r.json", "--allow-code", status=status)
        assert not target.exists()


def test_a_software_device_stands_in_for_a_gpu_only_when_asked(wdsl):
    if target_of("vulkan").type != "software":
        pytest.skip("this machine has a GPU")
    record = wdsl.json("run", wdsl.workload("matmul x { shape = 8x8x8; backend = [numpy, vulkan] }"))
    record["environment"]["devices"][1] |= {"type": "gpu", "name": "Acme 9"}
    record["results"][1]["plan"] |= {"software": False, "device": "Acme 9"}
    wdsl.write("r.json", json.dumps(record))
    printed = " ".join(wdsl("reproduce", "r.json").stdout.split())
    assert "--device 0 runs on it" in printed
    assert "Acme 9" in printed.partition("What differs")[2]
    assert all(each["speedup"] for each in wdsl.json("reproduce", "r.json", "--device", "0")["results"])


def test_compare_exits_1_for_a_slowdown(wdsl):
    record = json.loads(VERSION_1.read_text())
    for name, factor in (("old.json", 1.0), ("new.json", 1.5)):
        for result in record["results"]:
            if result["status"] == "ok" and not result["is_baseline"]:
                result["seconds"] = 1e-3 * factor
                result["samples"] = [[result["seconds"] * (1 + step / 1000)] * 5 for step in (0, 1, -1)]
            elif result["status"] == "ok":
                result["seconds"], result["samples"] = 1e-3, [[1e-3] * 5] * 3
            result["calibration_seconds"] = [1e-4] * len(result["samples"])
        wdsl.write(name, json.dumps(record))
    assert "slower" in wdsl("compare", "old.json", "new.json", status=1).stdout
    assert "faster" in wdsl("compare", "new.json", "old.json", "--format", "md").stdout
    wdsl("compare", "old.json", "new.json", "--tolerance", "60%")
    wdsl("compare", "old.json", "new.json", "--tolerance", "lots", status=2)


def test_a_record_names_no_user_host_or_home_even_in_an_error(wdsl):
    home = wdsl.directory / "home" / "zebulon"
    wdsl.environment |= {"HOME": str(home), "LOGNAME": "zebulon", "SECRET_TOKEN": "hunter2"}
    code = "import socket\ndef product(a, b):\n    raise OSError(f'{__file__}: ' + socket.gethostname())\n"
    wdsl.write("home/zebulon/mine.py", code + "# by zebulon\n")
    text = (
        f'matmul x {{ shape = 2x2x2; backend = [numpy, python(call = "{home}/mine.py:product")] }} # zebulon'
    )
    file = wdsl.workload(text, "home/zebulon/bench.wl")
    printed = wdsl(
        "run", wdsl.directory / file, "--allow-code", "--dump", home / "dumps", "--format", "json", status=1
    ).stdout
    assert "~/mine.py: <host>" in json.loads(printed)["results"][1]["reason"]
    for private in ("zebulon", str(home), "hunter2", f": {socket.gethostname()}", f"/{getpass.getuser()}/"):
        assert private not in printed


def test_a_version_1_record_opens_whole(wdsl):
    stored = json.loads(VERSION_1.read_text())
    jsonschema.validate(stored, SCHEMA)

    def holds(old, new):
        if isinstance(old, dict):
            return all(holds(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(holds, old, new))
        return old == new

    assert holds(stored, wdsl.json("report", VERSION_1))
    for format in ("table", "md", "csv", "html"):
        assert stored["results"][0]["name"] in wdsl("report", VERSION_1, "--format", format).stdout


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace('"version": 1', '"version": 2', 1), "version 2.*upgrade wdsl"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a wdsl record"),
        (lambda text: "[" * 100_000, "not a wdsl record"),
        (lambda text: text.replace('"status": "ok"', '"status": "fine"', 1), "status"),
        (lambda text: text.replace('"rate": ', '"rate": -', 1), "positive"),
    ],
)
def test_a_damaged_or_newer_record_is_refused_by_name(tmp_path, change, words):
    (tmp_path / "r.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(library.InputError, match=words):
        library.read_record(tmp_path / "r.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_on_windows_opens(tmp_path, encoding):
    (tmp_path / "r.json").write_text(VERSION_1.read_text(), encoding=encoding, newline="\r\n")
    assert library.read_record(tmp_path / "r.json") == library.read_record(VERSION_1)


def test_a_rerun_can_be_narrowed_and_changed(wdsl):
    np.save(wdsl.directory / "gone.npy", np.ones((2, 2), np.float32))
    text = """
        matmul x { shape = 2x2x2; backend = numpy; expect time <= 100s }
        matmul y { n = 2; backend = numpy; a_data = file("gone.npy") }
    """
    wdsl("run", wdsl.workload(text), "--set", "seed=7", "-o", "old.json")
    (wdsl.directory / "gone.npy").unlink()
    wdsl.write("mine.py", "def product(a, b):\n    return lambda: a @ b\n")
    mine = ("--backend", 'python(call = "mine.py:product")', "--allow-code")
    arguments = ("reproduce", "old.json", "--only", "x", "--set", "seed=8", *mine, "-o", "new.json")
    [change] = wdsl.json(*arguments, status=None)["results"]
    assert (change["case"]["seed"], change["case"]["backend"]["name"]) == (8, "python")
    assert change["expects"][0]["published"] == change["old_seconds"]
    assert "of published" in wdsl("reproduce", "new.json", "--allow-code", status=None).stdout
    assert (
        "cannot find the data file gone.npy" in wdsl("reproduce", "old.json", "--only", "y", status=2).stderr
    )
    assert "matches no case" in wdsl("reproduce", "old.json", "--only", "z", status=2).stderr

    skipped = wdsl.json(
        "reproduce",
        "old.json",
        "--only",
        "x",
        "--backend",
        "numpy(threads = 1)",
        "--set",
        "mul=tf32",
        status=3,
    )
    assert [change["verdict"] for change in skipped["results"]] == ["skipped"]


def test_the_source_is_printed_ready_to_be_saved(wdsl):
    file = wdsl.workload("matmul x { shape = 2x2x2; backend = numpy }\n")
    wdsl("run", file, "-o", "r.json")
    assert wdsl("reproduce", "r.json", "--source").stdout == (wdsl.directory / file).read_text()
