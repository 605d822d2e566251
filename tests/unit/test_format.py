from random import Random

import pytest

from tests import programs
from wdsl.base.diagnostics import SourceError
from wdsl.language.sources import examples
from wdsl.language.syntax.format import format_text

UNTIDY = """

WDSL 1
LET Hidden=4096 # width
let  kv=Hidden/4   # heads


MatMul Layers   # the name
{

\tShape=Hidden X 1×kv;
  A=[Q6_K,FP16,]
  # which ones
  backend=Vulkan( PATH=[
  int_dot, # fast
  scalar])
  timeout = 2 ** 3*1 S
  case q{m=1 ..8 step 2;k=256}
  case kv {m=16;k=512;}
  expect rate>=1tflops where not a==f16 on "H100" within 5 %

}"""  # noqa: RUF001

TIDY = """\
wdsl 1
let Hidden = 4096        # width
let kv     = Hidden / 4  # heads

matmul Layers {  # the name
  shape   = Hidden x 1 x kv
  a       = [q6_K, fp16]
  # which ones
  backend = vulkan(
    path = [
      int_dot,  # fast
      scalar,
    ],
  )
  timeout = 2**3 * 1s
  case q  { m = 1..8 step 2; k = 256 }
  case kv { m = 16; k = 512 }
  expect rate >= 1 TFLOPS within 5% on "H100" where not a == f16
}
"""


def test_layout():
    assert format_text(UNTIDY) == TIDY


def test_what_is_too_wide_is_wrapped():
    text = format_text(f"matmul t {{ m = {list(range(1, 60))}; n = 1; k = 1 }}")
    assert text.startswith("matmul t {\n  m = [\n    1, 2, 3,")
    assert text.endswith("59,\n  ]\n  n = 1\n  k = 1\n}\n")
    assert max(map(len, text.split("\n"))) <= 110


def test_a_file_need_only_parse():
    assert format_text("matmul t {nonsense=q6k}") == "matmul t { nonsense = q6k }\n"
    assert format_text("") == ""
    with pytest.raises(SourceError, match=r"^mine\.wl:1:10: "):
        format_text("matmul t {", "mine.wl")


@pytest.mark.parametrize("name", examples())
def test_bundled_workloads_are_formatted(name):
    text = examples()[name].read_text(encoding="utf-8")
    assert format_text(text) == text


def test_cases_and_comments_are_kept_and_a_second_pass_changes_nothing():
    texts = [programs.Writer(Random(seed)).file() for seed in range(80)]
    for text in texts:
        programs.check_format(text)
    assert sum(bool(programs.outcome(text)) for text in texts) > 60
