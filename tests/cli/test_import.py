from tests.importing import SAMPLES, entries

LOG = "MUL_MAT q8_0 m=64 n=16 k=32: 3 x 123.4 us\nMUL_MAT_ADD_ADD MUL_MAT_VEC f16 m=8 n=1 k=32: 1 x 5 us\n"


def test_from_a_log_to_both_times_side_by_side(wdsl):
    imported = wdsl("import", stdin=LOG)
    assert imported.stderr == "2 cases from a GGML_VK_PERF_LOGGER log\ndropped from 1 case: fused ADD\n"
    name = wdsl.write("logged.wl", imported.stdout)
    wdsl("fmt", "--check", name)
    settings = ("--set", "backend=numpy", "--set", "rounds=1", "--set", "reps=3")
    report = wdsl("run", name, *settings, "--format", "md").stdout
    (row,) = (line for line in report.splitlines() if "123.4us within 10% on" in line)
    outcome, _, measured, *_ = (cell.strip() for cell in row.strip("|").split("|"))
    assert outcome == "reported"
    assert measured.split()[1] in ("ns", "us", "µs", "ms")


def test_options(wdsl):
    table = "m,n,k,name\n8,4,2,größer\n1,2,3,less\n"
    wdsl.environment["PYTHONIOENCODING"] = "ascii"
    imported = wdsl("import", "-", "--from", "CSV", "--top", 1, "--row-major", stdin=table, encoding="utf-8")
    assert 'case "größer" { shape = 4x8x2 }' in imported.stdout
    assert "less" not in imported.stdout


def test_a_refusal_leaves_standard_output_empty(wdsl):
    refused = wdsl("import", SAMPLES / "mkl.log", "--from", "onednn", status=2)
    assert not refused.stdout
    assert "read as an ONEDNN_VERBOSE log, it has no matrix product" in refused.stderr


def test_beating_an_imported_time_is_no_miss():
    (entry,) = entries(LOG.partition("\n")[0])
    assert [each.operator for each in entry.expects] == ["<="]
