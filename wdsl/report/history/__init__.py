"""Follows each case through many records, and finds where its speed changed.

    history = series.history(series.run_of(read_record(path), path) for path in paths)
    print(text.render_history(history, "table"))

series.py    gathers each case's times, with a series for each machine
matching.py  decides which results of successive records are the same case
steps.py     finds the places where a series moved to another level
text.py      writes a history as a table, Markdown, CSV or JSON
"""
