"""Turns the text of a `.wl` file into a tree, and a tree into canonical text. Only this package uses lark.

    >>> from wdsl.language.syntax.parser import parse
    >>> from wdsl.language.syntax.text import document
    >>> [block] = parse(document("matmul t { m = 64 }", "example.wl"))
    >>> block.label.text, block.body[0].name.text, block.body[0].value.digits
    ('t', 'm', '64')

The grammar is `grammar/wdsl.lark`. A text goes through the modules in this order.

    text             reads a file and normalizes its line endings
    parser           runs lark, and runs it again after each syntax error
    postlexer        drops the newlines inside brackets, and enforces the limits on nesting
    builder          makes a node for each rule of the grammar
    precedence       groups operands by their operators
    tree             defines the nodes
    syntax_errors    says why the parser stopped
    recovery         decides where it goes on
    format, page     write the canonical layout, for `wdsl fmt`
"""
