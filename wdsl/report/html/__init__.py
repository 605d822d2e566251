"""Writes records, comparisons and histories as HTML pages, which open without a network.

record = read_record("run.json")
Path("run.html").write_text(page.page([record], ["run.json"]), "utf-8")

page.py        assembles the page of one record, or of several
answer.py      says at its top who won, what was verified, and what to distrust
comparison.py  assembles the page of `compare`, `ab` and `reproduce`
history.py     assembles the page of `history`, with its charts
charts.py      draws rates, the spread of samples, rooflines and histograms of MPI groups
sweeps.py      decides which results share a chart, and which field goes along its axis
vega.py        holds the colours and the pieces of Vega-Lite that the charts share
markup.py      writes the text report's parts, tables of cases and charts as HTML
frame.py       puts the styles and the script around a page's body
page.css       styles the page: light, dark, narrow and printed
page.js        draws the charts, and sorts and filters the tables
"""
