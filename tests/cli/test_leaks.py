"""A record holds the code that ran, and nothing else of the user's."""

import base64
import importlib.util
import json
import os
import py_compile
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import wdsl as library
from tests.harness import missing, target_of
from wdsl.base.resources import bundled
from wdsl.model import Record
from wdsl.model.record import Environment, Provenance
from wdsl.runner import privacy

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses links and HOME")

SECRET = "made_up_secret"
PRODUCT = "def product(a, b):\n    return lambda: a @ b\n"
PYTHON = 'matmul x { shape = 4x4x4; backend = python(call = "k.py:product") }'
SOURCES = {"cpu": "cpu.c", "opencl": "opencl.cl", "vulkan": "vulkan.comp"}
SUMS = {"cpu": "sums[row]", "opencl": "sum", "vulkan": "sum"}
each_language = pytest.mark.parametrize("backend", SOURCES)


def own_kernel(wdsl, backend, includes='#include "body.h"', folder="."):
    """The bundled example with its code moved to body.h, as a block."""
    target_of(backend)
    if backend == "vulkan" and not shutil.which("glslang"):
        missing("glslang", "it is not on PATH")
    examples, version = bundled("workloads", "own-kernel"), "#version 450\n"
    start = version + "#extension GL_GOOGLE_include_directive : require\n" if backend == "vulkan" else ""
    wdsl.write(f"{folder}/{backend}/k.toml", (examples / f"{backend}.toml").read_text())
    wdsl.write(f"{folder}/{backend}/body.h", (examples / SOURCES[backend]).read_text().removeprefix(version))
    wdsl.write(f"{folder}/{backend}/{SOURCES[backend]}", f"{start}{includes}\n")
    return f'matmul {backend} {{ shape = 8x8x8; backend = {backend}(kernel = "{backend}/k.toml") }}\n'


def edit(path, old, new):
    """Leaves the file's time as it was, like an edit within the same second."""
    before = path.stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def reproduced(wdsl, **options):
    wdsl("reproduce", "r.json", "--allow-code", "-o", "again.json", status=None, **options)
    return wdsl.read("again.json")


def outcomes(record):
    return [(each["status"], each["plan"]["kernel_sha256"]) for each in record["results"]]


def test_a_record_from_a_folder_of_secrets_holds_none_and_reproduces(wdsl):
    project = wdsl.directory / "home/zebulon/project"
    wdsl.environment |= {"HOME": str(project.parent), "LOGNAME": "zebulon", "API_TOKEN": SECRET}
    unused = (".env", "../.netrc", "keys.py", "config.py", "acme/internal/settings.py", "cpu/keys.h")
    for name in (*unused, "opencl/keys.h", "vulkan/keys.h"):
        wdsl.write(project / name, f'TOKEN = "{SECRET}"\n')
    (project / "acme/linked.py").symlink_to("../../.netrc")
    installed = project / ".venv/lib/site-packages"
    wdsl.write(installed / "vendor.py", f'LICENCE = "{SECRET}"')
    wdsl.environment["PYTHONPATH"] += os.pathsep + str(installed)
    wdsl.write(project / "acme/__init__.py", "")
    wdsl.write(project / "acme/mm.py", PRODUCT)
    code = """
        '''Usage: import keys, then call product. Ask Zebulon.'''
        import vendor
        __author__ = "zebulon"
        product = __import__("acme.mm").mm.product
        if __name__ == "__main__":
            import config
    """
    wdsl.write(project / "k.py", code)
    wdsl.write(project / "sizes.wl", "let side = 4  # by zebulon")
    includes = '#if 0\n#include "keys.h"\n#endif\n/*\n#include "keys.h"\n*/\n#include "body.h"'
    blocks = "".join(own_kernel(wdsl, backend, includes, project) for backend in SOURCES)
    file = wdsl.workload(f'use "sizes.wl"\n{blocks}{PYTHON}', project / "bench.wl")
    commit = "git -c user.name=zebulon -c user.email=z@example.org -c commit.gpgsign=false commit -qm"
    script = (
        f"git init -q && git add . && {commit} {SECRET} && git remote add origin https://z:{SECRET}@x.invalid"
    )
    subprocess.run(script, shell=True, cwd=project, check=True)

    said = wdsl("run", file, "--allow-code", "-o", "r.json").stderr
    record = wdsl.read("r.json")
    assert record["source"]["git_commit"]
    for private in (SECRET, "zebulon", str(wdsl.directory).lower(), "base64:"):
        assert private not in json.dumps(record).lower()
    ran = {
        f"{backend}/{name}" for backend, source in SOURCES.items() for name in ("k.toml", source, "body.h")
    }
    ran |= {"k.py", "acme/__init__.py", "acme/mm.py"}
    assert record["source"]["code"].keys() == ran
    assert set(said.partition("the record embeds ")[2].strip().split(", ")) == ran | {"sizes.wl"}

    shutil.rmtree(project)
    wdsl.write(installed / "vendor.py", "")
    again = reproduced(wdsl)
    assert outcomes(again) == outcomes(record)
    assert {status for status, _ in outcomes(again)} == {"ok"}
    assert again["source"]["code"] == record["source"]["code"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("private.env", f"let token = '{SECRET}'", "only .wl files"),
        ("link.wl", f"TOKEN={SECRET}", "leads to private.env"),
        ("renamed.wl", "TOKEN=abc", "unknown field"),
        ("blocks.wl", "matmul x { shape = 2x2x2; seed = abc }", "abc"),
    ],
)
def test_use_takes_only_wl_files_and_checks_all_of_each(tmp_path, name, text, words):
    (tmp_path / "link.wl").symlink_to("private.env")
    (tmp_path / name).write_text(text)
    with pytest.raises(library.InputError, match=words) as caught:
        library.loads(f'use "{name}"\nmatmul x {{ shape = 2x2x2 }}', directory=tmp_path)
    assert SECRET not in str(caught.value)


@each_language
@pytest.mark.parametrize("name", ["../.env", "linked.h"])
def test_an_include_of_what_is_not_source_is_neither_embedded_nor_quoted(wdsl, backend, name):
    file = wdsl.workload(own_kernel(wdsl, backend, f'#include "{name}"'))
    wdsl.write(".env", f"int x = {SECRET};\n")
    (wdsl.directory / backend / "linked.h").symlink_to("../.env")
    printed = wdsl("run", file, "--allow-code", "--format", "json", status=1).stdout
    assert "not named as source code" in printed
    assert SECRET not in printed


@pytest.mark.parametrize(("link", "status"), [("k.py", 2), ("helper.py", 1)])
def test_python_is_no_way_to_embed_what_is_not_source(wdsl, link, status):
    wdsl.write(".env", f"TOKEN={SECRET}")
    (wdsl.directory / link).symlink_to(".env")
    if link != "k.py":
        wdsl.write("k.py", "import helper\n" + PRODUCT)
    done = wdsl("run", wdsl.workload(PYTHON), "--allow-code", "--format", "json", status=status)
    assert "not named as source code" in done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("backend", "includes"),
    [
        ("cpu", '#define IMPL "body.h"\n#include IMPL'),
        ("opencl", "#if defined \\\n__OPENCL_VERSION__\n#include <body.h> /* all\nof it */\n#endif"),
        ("vulkan", '#ifdef VULKAN\n#include "../vulkan/body.h"\n#endif'),
    ],
    ids=SOURCES,
)
def test_a_change_to_an_included_file_is_seen_and_the_wrong_kernel_reproduces(wdsl, backend, includes):
    file = wdsl.workload(own_kernel(wdsl, backend, includes))
    ((_, first_sha256),) = outcomes(wdsl.json("run", file, "--allow-code"))
    edit(wdsl.directory / backend / "body.h", *(f"{SUMS[backend]} {sign}=" for sign in "+-"))
    record = wdsl.json("run", file, "--allow-code", "-o", "r.json", status=1)
    ((status, sha256),) = outcomes(record)
    assert status == "wrong" and sha256 != first_sha256
    shutil.rmtree(wdsl.directory / backend)
    assert outcomes(reproduced(wdsl)) == outcomes(record)


@each_language
def test_a_header_that_does_not_compile_is_embedded(wdsl, backend):
    file = wdsl.workload(own_kernel(wdsl, backend))
    wdsl.write(f"{backend}/body.h", "int x = undeclared;\n")
    record = wdsl.json("run", file, "--allow-code", status=1)
    assert "body.h:1" in record["results"][0]["reason"]
    assert f"{backend}/body.h" in record["source"]["code"]


@each_language
def test_a_case_whose_header_the_record_lacks_is_a_skip_when_reproduced(wdsl, backend):
    record = wdsl.json("run", wdsl.workload(own_kernel(wdsl, backend)), "--allow-code")
    del record["source"]["code"][f"{backend}/body.h"]
    wdsl.write("r.json", json.dumps(record))
    (result,) = reproduced(wdsl)["results"]
    assert result["status"] == "skipped" and "body.h" in result["reason"]


@pytest.mark.parametrize(
    ("backend", "includes", "words"),
    [
        (
            "opencl",
            '#define IMPL "opencl/body.h"\n#include IMPL',
            "opencl.cl:2: an #include must name its file",
        ),
        ("cpu", '#include "body.h"\n__asm__(".include \\"cpu/empty.s\\"");', "the assembler's .include"),
    ],
    ids=["opencl", "cpu"],
)
def test_an_include_that_no_compiler_reports_is_refused(wdsl, backend, includes, words):
    wdsl.write("cpu/empty.s", "")
    (result,) = wdsl.results(wdsl.workload(own_kernel(wdsl, backend, includes)), "--allow-code", status=1)
    assert words in result["reason"]


def test_an_imported_module_runs_from_its_present_text_and_counts_in_the_hash(wdsl):
    wdsl.write("k.py", "from helper import product")
    helper = wdsl.directory / wdsl.write("helper.py", PRODUCT.replace("a @", "+a @"))
    arguments = ("run", wdsl.workload(PYTHON), "--allow-code")
    ((_, first_sha256),) = outcomes(wdsl.json(*arguments))
    py_compile.compile(helper)
    edit(helper, "+a", "-a")
    ((status, sha256),) = outcomes(wdsl.json(*arguments, status=1))
    assert status == "wrong" and sha256 != first_sha256


def test_modules_are_embedded_however_they_are_loaded_even_if_the_worker_then_dies(wdsl):
    code = """
        import os, pathlib, runpy, sys
        here = pathlib.Path(__file__).resolve().parent
        sys.path.append(str(here.parent / "lib"))
        (here / "generated.py").write_text(f"pid = {os.getpid()}")
        import generated, sibling
        runpy.run_path(str(here / "script.py"))
        def product(a, b):
            import late
            os._exit(7)
    """
    wdsl.write("code/k.py", code)
    for name in ("lib/sibling.py", "lib/unused.py", "code/script.py", "code/late.py"):
        wdsl.write(name, "")
    file = wdsl.workload(PYTHON.replace("k.py", "code/k.py"))
    record = wdsl.json("run", file, "--allow-code", "-o", "r.json", status=1)
    assert record["source"]["code"].keys() == {
        "code/k.py",
        "lib/sibling.py",
        "code/script.py",
        "code/late.py",
    }
    assert "status 7" in reproduced(wdsl)["results"][0]["reason"]


def test_a_linked_kernel_reproduces_and_resumes_with_the_modules_beside_its_target(wdsl):
    wdsl.write("elsewhere/real.py", "from helper import product")
    wdsl.write("elsewhere/helper.py", PRODUCT)
    (wdsl.directory / "k.py").symlink_to("elsewhere/real.py")
    arguments = ("run", wdsl.workload(PYTHON), "--allow-code", "-o", "r.json")
    record = wdsl.json(*arguments)
    assert wdsl.json(*arguments, "--resume") == record
    assert outcomes(reproduced(wdsl)) == outcomes(record)


def test_code_that_names_the_home_or_the_user_is_published_without_them_and_reproduces(wdsl):
    home, scratch = wdsl.directory / "home/zebulon", wdsl.directory / "scratch/zebulon"
    wdsl.environment |= {"HOME": str(home), "LOGNAME": "zebulon"}
    wdsl.write(home / "one.txt", "1")
    wdsl.write(scratch / "zero.txt", "0")
    code = f"""
        # Zürich, on {socket.gethostname()}
        import getpass, re
        scale = float(open("{home}/one.txt").read()) + float(open('{scratch}/zero.txt').read())
        assert re.match("(?P<user>zebulon)", getpass.getuser())["user"]
    """
    wdsl.write(scratch / "helper.py", code)
    wdsl.write(scratch / "k.py", "import helper\n" + PRODUCT)
    arguments = (
        "run",
        wdsl.workload(PYTHON.replace("k.py", f"{scratch}/k.py")),
        "--allow-code",
        "-o",
        "r.json",
    )
    record = wdsl.json(*arguments)
    assert "zebulon" not in json.dumps(record) and "on <host>" in json.dumps(record)
    assert wdsl.json(*arguments, "--resume") == record
    assert outcomes(reproduced(wdsl)) == outcomes(record)


def test_files_that_are_not_utf_8_lose_the_names_too(monkeypatch):
    monkeypatch.setenv("LOGNAME", "zebulon")
    files = {"k.c": b"// Z\xfcrich, zebulon\n", "k.spv": b"\x03\x02\x23\x07\xff/data/zebulon/k.comp\0"}
    code = {name: "base64:" + base64.b64encode(content).decode() for name, content in files.items()}
    record = Record(
        version=1, complete=True, source=Provenance(code=code), environment=Environment(), results=()
    )
    published = [base64.b64decode(text[7:]) for text in privacy.scrub(record).source.code.values()]
    assert published == [b"// Z\xfcrich, <user>\n", files["k.spv"].replace(b"zebulon", b"_______")]


def test_a_result_of_code_that_was_edited_during_the_run_is_not_recorded(tmp_path):
    (tmp_path / "k.py").write_text("from helper import product")
    workload = library.loads(f"rounds = 2; reps = 1\n{PYTHON}", directory=tmp_path)
    record = library.run(
        workload,
        allow_code=True,
        on_step=lambda step: (tmp_path / "helper.py").write_text(f"{PRODUCT}# {step.round}"),
    )
    assert record.results[0].status == "failed" and "helper.py has changed" in record.results[0].reason
    assert record.source.code["helper.py"].endswith("# 0")


def test_resume_keeps_what_earlier_rounds_imported_and_refuses_once_that_has_changed(tmp_path):
    def interrupt(step):
        if step.done:
            raise KeyboardInterrupt

    (tmp_path / "k.py").write_text("def product(a, b):\n    return __import__(f'for_{len(a)}').product(a, b)")
    for name in ("for_1.py", "for_2.py"):
        (tmp_path / name).write_text(PRODUCT)
    workload = library.loads(
        "rounds = 1; reps = 1\n" + PYTHON.replace("4x4x4", "1..2 x 4 x 4"), directory=tmp_path
    )
    options = {"allow_code": True, "output": tmp_path / "r.json"}
    with pytest.raises(KeyboardInterrupt):
        library.run(workload, on_step=interrupt, **options)
    for _ in ("from the journal", "from the whole record"):
        (tmp_path / "for_1.py").write_text(PRODUCT + "# changed")
        with pytest.raises(library.InputError, match="cannot resume"):
            library.run(workload, resume=True, **options)
        (tmp_path / "for_1.py").write_text(PRODUCT)
        assert library.run(workload, resume=True, **options).source.code.keys() == {
            "k.py",
            "for_1.py",
            "for_2.py",
        }


def test_a_function_s_build_hash_covers_the_library_that_it_loads(wdsl):
    """The two libraries differ only in a last byte, which the loader ignores."""
    code = "import ctypes, pathlib\nctypes.CDLL(str(pathlib.Path(__file__).with_name('lib.so')))\n"
    code += "def f(a, b):\n    return lambda: a @ b\n"
    library = Path(importlib.util.find_spec("msgspec._core").origin).read_bytes()
    for side, last in (("one", b"1"), ("same", b"1"), ("other", b"2")):
        wdsl.write(f"{side}/k.py", code)
        (wdsl.directory / side / "lib.so").write_bytes(library + last)
    sides = ", ".join(f'python(call = "{side}/k.py:f")' for side in ("one", "same", "other"))
    wdsl.write("t.wl", f"matmul t {{ shape = 8x8x8; rounds = 1; reps = 2; backend = [{sides}] }}")
    wdsl("run", "t.wl", "--allow-code", "-o", "r.json")
    one, same, other = (each["build_sha256"] for each in wdsl.read("r.json")["results"])
    assert one == same != other
