"""Writes reports for a terminal, and as Markdown or CSV.

A report is first a list of parts, such as grids and bullets, which can then be written in either form:

    document.write([document.Bullets("Skipped", ["x: no GPU"])], "table")    # "Skipped:\\n- x: no GPU"
    document.write(summary.summary(record), "md")                            # a whole record

What a report says:
    summary        puts the parts for one record in order
    results        makes the table of results
    totals         adds up each block's time, weighted by `calls`
    formats        makes the table of `wdsl model` from those totals
    groups         shows how rates are spread over MPI ranks
    hosts          sums those up by host
    source         gives a record's files, and the commands that run them again
    remarks        lists faults, skips and warnings
    expectations   says how each `expect` fared
    csv            writes every result as a row for programs to read
    coopmat        lists Vulkan's cooperative-matrix configurations

How it is written:
    document       defines the parts, and writes them as plain text or Markdown
    columns        finds the fields that tell cases apart
    fitting        narrows a table by moving what its rows repeat into a legend
    grid           aligns and wraps rows of cells
    units          writes quantities to three digits
    escape         keeps names from acting as markup or control characters
"""
