def test_fmt_checks_then_rewrites_in_place_and_leaves_a_broken_file_alone(wdsl):
    messy, broken = wdsl.write("a.wl", "MatMul x{shape=8x8x8 # kept\n}"), wdsl.write("b.wl", "matmul {{")
    before = wdsl.json("check", messy)
    assert wdsl("fmt", "--check", messy, status=1).stdout == "a.wl\n"
    assert "b.wl:1" in wdsl("fmt", broken, messy, status=2).stderr
    assert (wdsl.directory / broken).read_text() == "matmul {{"
    assert "# kept" in (wdsl.directory / messy).read_text()
    wdsl("fmt", "--check", messy, "example:quickstart")
    assert wdsl.json("check", messy) == before
    assert sorted(path.name for path in wdsl.directory.iterdir()) == ["a.wl", "b.wl"]


def test_the_shell_completes_commands(wdsl):
    wdsl.environment |= {"_WDSL_COMPLETE": "complete_bash", "COMP_WORDS": "wdsl rep", "COMP_CWORD": "1"}
    assert wdsl().stdout.split() == ["report", "reproduce"]
