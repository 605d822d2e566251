"""Random workloads, mostly valid and untidily laid out, and the properties that any text must have."""

import re

from wdsl.base.errors import InputError
from wdsl.language import vocabulary
from wdsl.language.load import loads
from wdsl.language.syntax.format import format_text
from wdsl.model import KINDS
from wdsl.model.fields import SUBJECTS
from wdsl.model.kinds import FIELD_NAMES

LETS = ("p", "Q", "step", "x", "half", "in", "on")
COMMENT = re.compile(r'"[^"\n]*"|(#[^\n]*)')


class Writer:
    """`Writer(random.Random(seed)).file()`"""

    def __init__(self, random):
        self.random, self.choose = random, random.choice

    def file(self):
        lets = [f"let {name} = {self.count(2, LETS[:place])}" for place, name in enumerate(LETS)]
        blocks = [f"matmul b{place}{self.block(0)}" for place in range(self.random.randint(1, 2))]
        statements = [*lets, *blocks, self.choose(["shape = 8x8x256", "m = 1; n = m; k = 512"])]
        self.random.shuffle(statements)
        return self.choose(["", "wdsl 1\n", "\n# top\n\n"]) + self.joined(statements)

    def joined(self, statements):
        ends = ["\n", "\n", ";", " ; ", "\n\n\n", " # after\n", "\n  # alone\n", "\r\n", "\t\n"]
        return "".join(statement + self.choose(ends) for statement in statements)

    def block(self, depth):
        values = {
            "M": lambda: self.count(2, LETS),
            "n": lambda: self.count(3, (*LETS, "m")),
            "calls": lambda: self.count(1, LETS),
            "a": lambda: self.listed(lambda: self.choose(["F16", "q4_k", "bf16", "fp32", "q8_0"])),
            "backend": lambda: self.listed(self.backend),
            "timeout": lambda: self.choose(["1 s", "2MIN", "p * 1.5ms", "1e3 us"]),
            "alpha": lambda: self.choose(["-1", "- -0.5", "1_0.0E-1", "2**-1", "-p"]),
            "data": lambda: f"uniform({self.gap()}-1,{self.gap()}Q{self.gap()})",
            "tile": lambda: "1x1x1",
        }
        names = self.random.sample(
            list(values)[: -1 if self.random.random() < 0.98 else None], self.choose([0, 1, 2, 3])
        )
        statements = [name + self.choose(["=", " = ", "  =\t"]) + values[name]() for name in names]
        if self.random.random() < 0.3:
            statements.append(self.choose(["where ", "WHERE "]) + self.condition())
        if self.random.random() < 0.2:
            clauses = [" within 5 %", ' on "A #1"', f" where {self.condition()}"]
            statements.append(
                "expect rate>=p*2tflops" + "".join(self.random.sample(clauses, self.choose([0, 1, 3])))
            )
        if depth < 2:
            labels = self.random.sample(["", "", " a", " 8b", ' "c d"', " in"], self.choose([0, 0, 1, 3]))
            statements += [f"case{label}{self.block(depth + 1)}" for label in labels]
        self.random.shuffle(statements)
        body = "; ".join(statements) if self.random.random() < 0.4 else self.joined(["", *statements])
        return self.choose([" {", "{", "\n{", " # header\n {"]) + body + "}"

    def gap(self):
        return self.choose(["", "", " ", " ", " ", "\n", " # why\n", "\n\n# note\n"])

    def listed(self, item):
        if self.random.random() < 0.6:
            return item()
        items = [self.gap() + item() + self.gap() for _ in range(self.random.randint(1, 2))]
        return "[" + ",".join(items) + self.choose(["", ","]) + self.gap() + "]"

    def backend(self):
        path = self.listed(lambda: self.choose(["scalar", "INT_DOT"]))
        device = "a long name " * self.choose([1, 1, 7])
        vulkan = f'Vulkan({self.gap()}path{self.gap()}={self.gap()}{path}, device = "{device}", params(t=p))'
        return self.choose(["cpu", "numpy()", vulkan, "vulkan(coop = 16 X 8 \N{MULTIPLICATION SIGN}16)"])

    def count(self, depth, names):
        draw = self.random.random()
        if depth == 0 or draw < 0.5:
            return self.choose([str(self.random.randint(1, 9)), "1_0", "1e1", *names])
        if draw < 0.75:
            left, right = self.count(depth - 1, names), self.count(depth - 1, names)
            sign = self.choose(["+", " + ", "*", " * "])
            return f"({self.gap()}{left}{self.gap()}{sign}{right})"
        if draw < 0.8:
            return self.choose(["(1..2)", "(2 .. 3+1 step 2)", "(1..2**2 times 4)", "(7 mod 4)"])
        return self.listed(lambda: self.count(depth - 1, names))

    def condition(self):
        tests = ["m>1", "not n == 2", "a in [f16, f32]", "p not  in 2..3", "backend != numpy", "TRUE", "x<=x"]
        return self.choose([" and ", " OR "]).join(self.random.sample(tests, self.choose([1, 2])))


def nonsense(random):
    """A file that parses, with values of any kind under any operator and in any field."""
    choose = random.choice
    words = [
        *vocabulary.words(),
        *FIELD_NAMES,
        *["p", "q"] * 30,
        "backend.path",
        "baseline.params.t",
        "p.coop",
    ]
    literals = '0 1 2 256 0.5 1e308 1e-320 2**63 5% 1ms 1e308s 2TOPS 3GB/s true "" "f16" "a:b" 2x2x2 (1..3)'
    options = ["", "", *(f"{name} = " for name in (*vocabulary.options(), "min", "time", "lo", "t"))]

    def expression(depth):
        draw = random.random()
        if depth == 0 or draw < 0.35:
            return choose(choose([words, literals.split()]))
        if draw < 0.6:
            sign = choose(
                ["+", "-", "*", "/", "mod", "**", "x", "..", "==", "<", "in", "not in", "and", "or"]
            )
            return (
                f"({choose(['', '', '', '-', 'not '])}{expression(depth - 1)} {sign} {expression(depth - 1)})"
            )
        items = [expression(depth - 1) for _ in range(choose([1, 1, 2, 3]))]
        if draw < 0.8:
            return f"[{', '.join(items)}]"
        return f"{choose(vocabulary.functions())}({', '.join(choose(options) + item for item in items)})"

    def statements():
        heads = [
            f"{choose(list(FIELD_NAMES))} =",
            "let p =",
            "let q =",
            "where",
            f"expect {choose(list(SUBJECTS))} <",
        ]
        heads += [f"expect rate > 1 TOPS {choose(['within', 'on', 'where'])}", "backend =", "data ="]
        return "".join(f"{head} {expression(3)}\n" for head in random.sample(heads, choose([0, 1, 1, 2])))

    top = "let p = [1, 2]\nlet q = cpu\nshape = 2x2x256\ntile = 1x1x1\n"
    return f"{top}{choose(['matmul', *KINDS])} t {{\n{statements()}case {{\n{statements()}}}\n}}\n"


def outcome(text):
    """The entries, or None for a text that is refused. Any other exception is a fault."""
    try:
        return loads(text).entries
    except InputError as error:
        message = str(error)
        assert not re.search(r"_NEWLINE|OPEN_BRACE|\$END|Token\(", message) or re.search(
            r"[A-Z$]{3}|Token", text
        )
        assert max(map(len, message.split("\n"))) < 1000
        return None


def check_format(text):
    """`fmt` keeps the cases and the comments, and changes nothing the second time."""
    try:
        formatted = format_text(text)
    except InputError:
        assert outcome(text) is None
        return
    assert format_text(formatted) == formatted
    assert outcome(formatted) == outcome(text)
    assert comments(formatted) == comments(re.sub("[\r\x85\u2028\u2029]", "\n", text))


def comments(text):
    return [comment.rstrip() for comment in COMMENT.findall(text) if comment]
