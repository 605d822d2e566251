"""Serves editors over the Language Server Protocol. It touches no device and runs no code.

    wdsl lsp    # calls server.serve

server        speaks the protocol, and keeps the open files
buffer        holds one version of a file, and what the compiler makes of it
cursor        reads the unfinished statement before the cursor
diagnostics   gives errors and warnings, and their fixes as actions
completion    offers the fields and the values that fit
hover         explains a word, or lists a block's cases
definition    finds a `let`, or the file of a `use`
"""
