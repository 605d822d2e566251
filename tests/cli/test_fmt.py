import operator
import os

import pytest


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


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX owners")
@pytest.mark.parametrize("mode", [0o644, 0o444], ids=["linked", "read-only"])
def test_fmt_keeps_a_files_owner_permissions_and_links(wdsl, mode):
    messy = "matmul x {          shape=8x8x8}"
    path, is_root = wdsl.directory / wdsl.write("a.wl", messy), os.geteuid() == 0
    if mode == 0o644:
        os.link(path, wdsl.directory / "b.wl")
    if is_root:
        os.chown(path, 1234, 5678)
    path.chmod(mode)
    attributes = operator.attrgetter("st_uid", "st_gid", "st_mode", "st_nlink")
    before, may_write = attributes(path.stat()), is_root or mode == 0o644
    wdsl("fmt", "a.wl", status=0 if may_write else 2)
    assert attributes(path.stat()) == before
    wdsl("fmt", "--check", *wdsl.directory.iterdir(), status=0 if may_write else 1)
