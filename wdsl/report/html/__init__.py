"""Writes records as one HTML page with tables and charts, which opens without a network.

record = read_record("run.json")
Path("run.html").write_text(page.page([record], ["run.json"]), "utf-8")

page.py    assembles the page from the text report's tables, the charts, the environment and the source
charts.py  draws rates, the spread of samples, rooflines and histograms of MPI groups
sweeps.py  decides which results share a chart, and which field goes along its axis
vega.py    holds the colours and the pieces of Vega-Lite that the charts share
page.css   styles the page, light and dark
page.js    renders the charts in the browser
"""
