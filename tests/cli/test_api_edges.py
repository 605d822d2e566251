"""Interrupts, damage and privacy at their edges, in this process and with no worker where none is needed."""

import errno
import importlib.util
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

import wdsl
from wdsl.api import git, provenance, running, tuning
from wdsl.base.errors import InputError, UnavailableError
from wdsl.hardware.host_target import host_target
from wdsl.language.load import select
from wdsl.model import Job, Measurement
from wdsl.model.record import Provenance
from wdsl.runner import privacy, variables
from wdsl.runner.journal import Journal
from wdsl.runner.machine import Machine
from wdsl.runner.operand_store import operand_store
from wdsl.runner.turns import Turns
from wdsl.runner.workers.measure import Bench
from wdsl.runner.workers.messages import Measure
from wdsl.verify.matmul.verifier import MatmulVerifier

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and paths")

THREE = wdsl.loads("matmul x { shape = 1..3 x 2 x 2; backend = numpy; rounds = 1; reps = 1; warmup = 1 }")


@pytest.fixture
def measured(monkeypatch):
    """The `m` of each case that is measured, on a machine that starts no worker."""
    sizes = []

    def measure(self, request):
        sizes.append(request.job.case.m)
        return Measurement(status="ok", samples=(1e-3,), inner=1)

    monkeypatch.setattr(Machine, "probe", lambda self, backend, ranks=1: (host_target(backend.name),))
    monkeypatch.setattr(Machine, "measure", measure)
    monkeypatch.setattr(Turns, "measure", lambda self, requests: (measure(self, each) for each in requests))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield sizes
    signal.signal(signal.SIGINT, previous)


def ctrl_c_in(monkeypatch, owner, name):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (signal.raise_signal(signal.SIGINT), real(*given))[1])


def interrupted_after(cases, path, **options):
    def on_step(step):
        if step.done == cases:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(running.Interrupted) as caught:
        wdsl.run(THREE, output=path, on_step=on_step, **options)
    return caught.value


@pytest.mark.parametrize(
    ("moments", "complete"),
    [
        ([(Machine, "probe")], False),
        ([(Machine, "measure"), (running, "record_of"), (running, "_save"), (Machine, "close")], False),
        ([(Machine, "close")], True),
        ([(running, "_save")], True),
    ],
    ids=["while planning", "again and again", "while closing workers", "while saving"],
)
def test_ctrl_c_at_any_moment_leaves_a_record(measured, monkeypatch, tmp_path, moments, complete):
    for moment in moments:
        ctrl_c_in(monkeypatch, *moment)
    with pytest.raises(running.Interrupted):
        wdsl.run(THREE, output=tmp_path / "r.json")
    assert wdsl.read_record(tmp_path / "r.json").complete is complete
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_during_tune_keeps_the_best_so_far(measured):
    def on_trial(entry, trial):
        if len(measured) == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(tuning.TuningInterrupted) as caught:
        wdsl.tune(wdsl.loads("matmul x { shape = 256x256x256 }"), on_trial=on_trial)
    assert caught.value.tunings[0].best.seconds == 1e-3


def test_only_its_own_resumption_replaces_an_incomplete_record(measured, tmp_path):
    path = tmp_path / "r.json"
    interrupted_after(1, path)
    assert interrupted_after(2, path, resume=True).path == path
    assert interrupted_after(0, path).path == tmp_path / "r.incomplete.json"
    assert [result.status for result in wdsl.read_record(path).results] == ["ok", "ok", "skipped"]


@pytest.mark.parametrize(
    ("damage", "rerun"),
    [
        (lambda text: b"", [1, 2, 3]),
        (lambda text: text[:10], [1, 2, 3]),
        (lambda text: text + b"\0" * 4096, [3]),
        (lambda text: text.replace(b'"row":0', b"\xff\xfe"), [1, 3]),
        (lambda text: text.replace(b"[0.001]", b"[]", 1), [1, 3]),
        (lambda text: text + text.partition(b"\n")[2], [3]),
    ],
)
def test_resume_reruns_what_a_damaged_journal_lacks(measured, tmp_path, damage, rerun):
    interrupted_after(2, tmp_path / "r.json")
    journal = tmp_path / "r.json.journal"
    journal.write_bytes(damage(journal.read_bytes()))
    measured.clear()
    assert wdsl.run(THREE, output=tmp_path / "r.json", resume=True).complete
    assert measured == rerun


def test_a_round_that_follows_a_torn_line_is_kept(measured, tmp_path):
    path, journal = tmp_path / "r.json", tmp_path / "r.json.journal"
    interrupted_after(1, path)
    journal.write_bytes(journal.read_bytes() + b'{"row":1,"rou')
    interrupted_after(2, path, resume=True)
    assert wdsl.run(THREE, output=path, resume=True).complete
    assert measured == [1, 2, 3]


@pytest.mark.parametrize("finished", [True, False])
def test_resume_refuses_once_the_users_code_has_changed(measured, monkeypatch, tmp_path, finished):
    workload, options = python_workload(tmp_path, "old"), {"output": tmp_path / "r.json", "allow_code": True}
    if not finished:
        monkeypatch.setattr(Journal, "discard", lambda self: None)
    wdsl.run(workload, **options)
    assert wdsl.run(workload, resume=True, **options).complete
    (tmp_path / "mine.py").write_text("new")
    with pytest.raises(InputError, match="cannot resume"):
        wdsl.run(workload, resume=True, **options)


def test_a_record_is_never_rewritten_in_place(measured, tmp_path):
    path = tmp_path / "r.json"
    path.touch()
    with path.open() as reader:
        wdsl.run(THREE, output=path)
        assert reader.read() == ""
    assert wdsl.read_record(path).complete


def test_a_bad_output_is_refused_before_anything_runs(measured, tmp_path):
    (tmp_path / "kept.json").touch(0o444)
    (tmp_path / "r.json.journal").mkdir()
    for name in ("kept.json", "r.json", "r" * 250):
        with pytest.raises(InputError, match="cannot"):
            wdsl.run(THREE, output=tmp_path / name, resume=True)
    assert not measured


def test_a_record_goes_down_a_pipe(measured):
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe, os.fdopen(writing, "w"):
        wdsl.run(THREE, output=f"/dev/fd/{writing}")
        assert pipe.readline() == "{\n"


def test_a_full_disk_costs_the_dump_and_not_the_case(measured, monkeypatch, tmp_path):
    def full(self, runnable, path):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(MatmulVerifier, "dump", full)
    measurement = Bench(None).measure(Measure(wdsl.plan_rows(THREE)[0].job, dump=str(tmp_path / "x.npz")))
    assert (measurement.status, measurement.dump) == ("ok", None)
    assert "No space" in measurement.warnings[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["matmul x { shape = 1024x1024x1024; backend = numpy }", "dot4 x { }"])
def test_a_case_that_the_host_has_no_room_to_verify_is_skipped_before_it_is_built(monkeypatch, text):
    job = Job(wdsl.loads(text).entries[0].case, None, host_target("numpy"))
    monkeypatch.setattr("wdsl.base.host.memory_bytes", lambda: 1 << 20)
    with pytest.raises(UnavailableError, match=r"about \d+ MiB of host memory, and this machine has 1 MiB"):
        Bench(None).measure(Measure(job))


@pytest.mark.parametrize(
    "fields",
    [
        'backend = python(call = "mine.py:f")',
        'backend = cpu(kernel = "mine.toml")',
        'backend = opencl(kernel = "mine.toml")',
        'backend = vulkan(kernel = "mine.toml")',
        'backend = ggml(lib = ".")',
        'backend = numpy; baseline = ggml(lib = ".")',
    ],
)
def test_neither_a_workload_nor_a_record_loads_code_unasked(measured, tmp_path, fields):
    for name in ("mine.py", "mine.toml"):
        (tmp_path / name).touch()
    workload = wdsl.loads(f"matmul x {{ shape = 2x2x2; {fields} }}", directory=tmp_path)
    record = replace(wdsl.run(THREE), source=Provenance((workload.source,), {"mine.py": "", "mine.toml": ""}))
    measured.clear()
    for start, given in ((wdsl.run, workload), (wdsl.plan_rows, workload), (wdsl.reproduce, record)):
        with pytest.raises(InputError, match="--allow-code"):
            start(given)
    assert not measured


@pytest.mark.parametrize(
    "backend",
    ['cpu(params(tile_m = "1 -o x"))', 'cpu(params("-include x" = 1))', 'cpu(path = "avx2 -o x")'],
)
def test_text_in_place_of_a_parameter_reaches_no_compiler(backend):
    assert wdsl.loads("matmul x { shape = 2x2x2; backend = cpu(path = avx2, params(tile_m = 1)) }")
    with pytest.raises(InputError):
        wdsl.loads(f"matmul x {{ shape = 2x2x2; backend = {backend} }}")


def test_the_next_run_removes_a_killed_runs_operands(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "wdsl-operands-999999999-killed" / "arrays").mkdir(parents=True)
    with operand_store() as first, operand_store() as second:
        assert set(map(str, tmp_path.iterdir())) == {first, second}


def python_workload(directory, text):
    directory.mkdir(exist_ok=True)
    (directory / "mine.py").write_text(text)
    return wdsl.loads('matmul x { shape = 2x2x2; backend = python(call = "mine.py:f") }', directory=directory)


def test_two_files_under_one_path_are_refused(tmp_path):
    with pytest.raises(InputError, match="different files"):
        provenance.describe([python_workload(tmp_path / name, f"# {name}") for name in "ab"])


def test_only_needs_a_match_in_one_file_of_several():
    other = wdsl.loads("matmul y { shape = 2x2x2 }")
    assert select([THREE, other], ["y"]) == [replace(other, source=replace(other.source, only=("y",)))]
    with pytest.raises(InputError, match="their names are: x, y"):
        select([THREE, other], ["y", "z"])


def test_a_repositorys_own_filters_do_not_run(tmp_path):
    (tmp_path / ".gitattributes").write_text("* filter=mark")
    (tmp_path / "x.wl").write_text("a")
    commit = "git -c user.name=t -c user.email=t@example.org -c commit.gpgsign=false commit -qm t"
    script = f"git init -q && git add . && {commit} && git config filter.mark.clean 'touch ran; cat'"
    subprocess.run(script, shell=True, cwd=tmp_path, check=True)
    assert git.state(str(tmp_path))[1] is False
    (tmp_path / "x.wl").write_text("b")
    assert git.state(str(tmp_path))[1] is True
    assert not (tmp_path / "ran").exists()


def test_the_users_name_leaves_paths_and_comments_but_not_code(measured, monkeypatch, tmp_path):
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.chdir(tmp_path)
    code = {
        "k.c": 'int x = n/ada; // by ada\n/* ada\n */ char *p = "/scratch/ada";',
        "k.so": "base64:A/ada/AA",
    }
    scrubbed = privacy.scrub(replace(wdsl.run(THREE), source=Provenance(code=code))).source.code
    assert scrubbed["k.c"] == 'int x = n/ada; // by <user>\n/* <user>\n */ char *p = "/scratch/USER";'
    assert scrubbed["k.so"] == code["k.so"]
    assert privacy.public_path(Path("/scratch/ada/x.npz")) == "/scratch/USER/x.npz"
    (tmp_path / "ada").mkdir()
    monkeypatch.chdir(tmp_path / "ada")
    assert privacy.public_path(tmp_path / "ada" / "x.npz") == "x.npz"


def test_ranks_get_the_variables_that_affect_speed_but_not_those_that_place_a_process(monkeypatch):
    monkeypatch.setenv("MKL_CBWR", "AVX2")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert "MKL_CBWR=AVX2" in variables.for_ranks()
    assert "CUDA_VISIBLE_DEVICES=0" not in variables.for_ranks()


@pytest.mark.parametrize("name", wdsl.__all__)
def test_no_package_hides_a_public_name(name):
    """Importing a package sets an attribute of its name, which would replace the function."""
    assert importlib.util.find_spec(f"wdsl.{name}") is None
