"""Files as people save them, ambiguous and hostile ones, and large ones."""

import gzip
import io
import tracemalloc
from random import Random

import pytest

from scripts.fuzz import mutate
from tests.importing import SAMPLES, SAMPLES_BY_SOURCE, check_any, damaged_model, entries, imported
from wdsl import InputError
from wdsl.cli.importing import SOURCE_NAMES
from wdsl.importers import SOURCES, import_file, text

FIRST_SAMPLES = [names[0] for names in SAMPLES_BY_SOURCE.values() if names]
LINE = "MUL_MAT f16 m=64 n=16 k=32: 2 x 5 us = 10 us\n"
SAVED = {
    "mark": lambda clean: clean.encode("utf-8-sig"),
    "crlf": lambda clean: clean.replace("\n", "\r\n"),
    "cr": lambda clean: clean.replace("\n", "\r"),
    "utf-16": lambda clean: clean.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda clean: clean.encode("utf-16-be"),
    "windows-1252": lambda clean: f"Mesuré hier\n{clean}".replace(" ", "\xa0").encode("cp1252"),
    "half a character": lambda clean: b"tokens: \xe2\x96\x81the \xc4...\n\n" + clean.encode(),
    "empty rows": lambda clean: "\n" + clean.replace("\n", "\n \n\n"),
    "upper case": lambda clean: clean.upper().replace("NULL", "null"),
    "fenced": lambda clean: f"## Slow on my card\n\nSee, below:\n```text\n{clean}```\nAny ideas?\n",
    "quoted": lambda clean: "".join(f">     {line}\n" for line in clean.splitlines()),
}


def meaning(content):
    return [(entry.case, [each.limit for each in entry.expects]) for entry in entries(content)]


@pytest.mark.parametrize("name", FIRST_SAMPLES)
def test_files_as_people_save_them(name):
    clean = (SAMPLES / name).read_text()
    expected = imported(clean).text.upper().partition("WDSL 1")[2]
    for way, save in SAVED.items():
        if (name, way) == ("torch-trace.json", "upper case"):
            continue
        assert imported(save(clean)).text.upper().partition("WDSL 1")[2] == expected, way


@pytest.mark.parametrize("name", [name for name in FIRST_SAMPLES if name.endswith(".log")])
def test_logs_among_other_lines_and_across_blocks(name, monkeypatch):
    clean = (SAMPLES / name).read_text()
    expected = meaning(clean)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1501)  # It is odd, and holds any one line in UTF-16.
    stamped = "".join(
        f"12:00:01.5 \x1b[32m[rank 0]\x1b[0m {line}\r\nloss 0.5\r\n" for line in clean.splitlines()
    )
    assert meaning(stamped) == expected
    assert [case for case, _ in meaning(("loading\n" * 400 + stamped).encode("utf-16"))] == [
        case for case, _ in expected
    ]


@pytest.mark.parametrize(
    "table",
    [
        "Shapes of m, n and k\n\nM;N;K;;\n;;;;\n1.024;16,0;32;;\nTotal;16;32\n",
        'sep=,\n"K","m ", N\n32,"1,024",16.0\n',
        "# m\tn\tk\n1 024\t16\t3.2e1\n",
        "| **M** | N | K |\n|--:|--:|--:|\n| 1024 | 16 | 32 |\n\nTaken on 3 May.\n",
        "  M    N   K  error  bytes\n1024  16  32   0.5    2100\n",
        "#,model,m,n,k,stat\n1,mine,1024,16,32,mean\n# k, m, n are as above\n",
        'm,n,k,"a\nnote"\n1024,16,32,"two\nlines, 3, 4, 5"\n',
        "My shapes\n1024;16;32\n",
        "\uff11024,16,32",
        "M x K x N\n1024 x 32 x 16\n",
        "stat   m x n x k\nmean   1024 x 16 x 32\n",
        'id,"shape (m, n, k)"\n1,"(1024, 16, 32)"\n',
        "| shape |\n|---|\n| 1024\xd716\xd732 |\n",
    ],
)
def test_tables_as_people_write_them(table):
    assert meaning(table) == meaning("m,n,k\n1024,16,32\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("hello\n", "it is not a GGML_VK_PERF_LOGGER log"),
        (bytes(range(256)), "it is not a GGML_VK_PERF_LOGGER log"),
        (gzip.compress(b"1,2,3", mtime=0), "it is compressed"),
        ("1,2,3,4\n", "a header that names the columns"),
        ("rows,columns,depth\n1,2,3\n", "line 1 names the columns `rows,columns,depth`"),
        ("m,n,k,M\n1,2,3,4\n", "the columns `m` and `M` each give m"),
        ("m,n,k\n1.024,2,3\n", "line 2: m is `1.024`, which may be a decimal"),
        ("m;n;k\n1,024;2;3\n", "line 2: m is `1,024`, which may be a decimal"),
        ("m,n,k\n1,500,2,3\n", "line 2 has 4 cells and the table 3 columns"),
        ("4,096,512\n", "a thousands separator has split"),
        ("m,n,k\n1.53E+05,2,3\n", "may have rounded"),
        ("m,n,k\n#DIV/0!,2,3\n", "line 2: m is `#DIV/0!`"),
        ("id,MxNxK\n1,2x3\n", "line 2: `2x3` is not m x n x k"),
        ('{"traceEvents": [{"name": "aten::mm"}', "not a whole trace"),
        ('{"traceEvents": [{"name": "aten::mm", "cat": "cpu_op"}]}', "record_shapes=True"),
        ("Validator,PT_VERSION,2.8.0\nValidator,ROCBLAS_VERSION,4\n", "looks like a PyTorch TunableOp file"),
        (",2,3\n4,5,6\n", "line 1: m is ``"),
        ('m,n,k,name\n1,2,3,"open\n4,5,6,x\n', "line 2 opens a quote"),
        ('{"hidden_size": 8, "hidden_size": 16}', "`hidden_size` is set twice"),
        ('{"hidden_size": 8}', "it has no `model_type`"),
        ("ggml_vulkan: Found 1 Vulkan devices:\n", "has no matrix product; its MUL_MAT lines"),
        (LINE + (SAMPLES / "mkl.log").read_text(), "choose with `--from vulkan-perf` or `--from mkl`"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError) as refusal:
        imported(content)
    assert message in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_keep_their_letters_wherever_the_first_block_ends(encoding, monkeypatch):
    table = "m,n,k,name\n1,2,3,größe€\n4,5,6,éàéàéàéà\n".encode(encoding)
    for size in range(len(table) - 8, len(table) + 2):
        monkeypatch.setattr(text, "BLOCK_BYTES", size)
        assert {entry.name for entry in entries(table)} == {"shapes/größe€", "shapes/éàéàéàéà"}, size


def test_a_short_table_with_a_rare_sign_is_still_utf_8():
    assert entries("m,n,k,name\n1,2,3,№1\n")[0].name == "shapes/№1"


def test_the_types_of_benchdnns_older_cfg_option_are_read():
    assert imported("--cfg=u8s8s32 2x4:4x3").text == imported("--dt=u8:s8:s32 2x4:4x3").text


def test_damaged_lines_are_counted():
    notes = imported(LINE + LINE[:20] + "\n" + LINE[:9]).notes
    assert notes[1:] == ("left out: cut short or damaged (2 times, first line 2)",)


def test_hostile_names_stay_text(tmp_path):
    attack = '"; backend = python(call = "x.py:f") }\u2028use "y.wl"\x85\x1b]0;\x07/ #'
    log = entries(f"ggml_vulkan: 0 = {attack} (x) | uma: 0\n{LINE}")
    quoted = attack.replace('"', '""')
    table = entries(f'm,n,k,name,dtype,"{quoted}"\n1,2,3,"{quoted}","{quoted}",\n4,5,6,"{quoted}",,\n')
    assert [entry.case.backend.name for entry in log + table] == ["vulkan", "cpu", "cpu"]
    assert log[0].expects[0].on.startswith("'; backend = python(")
    assert entries(f"ggml_vulkan: 0 = --- (x) | uma: 0\n{LINE}")[0].expects[0].on == "logged"


def test_top_keeps_the_heaviest_and_says_what_the_rest_weighed():
    table = "m,n,k,calls\n10,10,10,1\n2,10,10,45\n"
    assert [entry.case.m for entry in entries(table, top=1)] == [2]
    assert imported(table, top=1).notes[-1] == "left out by --top: 1 case, 10.0% of the operations"


def test_memory_does_not_grow_with_the_log(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 12)
    imported(LINE)
    stream = io.BytesIO((LINE + "other " * 100 + "\n").encode() * 2000 + b"." * (1 << 20))
    tracemalloc.start()
    try:
        result = import_file(stream)
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()
    assert "calls = 4000" in result.text


def test_the_help_names_every_source():
    assert SOURCE_NAMES.split(", ") == list(SOURCES) == list(SAMPLES_BY_SOURCE)


@pytest.mark.parametrize("source", SOURCES)
def test_damaged_files_give_a_sound_workload_or_a_message(source):
    random, samples = Random(1), [(SAMPLES / name).read_bytes() for name in SAMPLES_BY_SOURCE[source]]
    for _ in range(12):
        damaged = mutate(random.choice(samples), samples[0], random) if samples else damaged_model(random)
        check_any(damaged, source)
