"""Compares two records, and says of each case whether it got faster or slower or stayed the same.

This is what `wdsl compare` runs. A change counts only if neither noise nor the machine's drift explains it.

    comparison = records.compare(read_record("old.json"), read_record("new.json"), tolerance=0.05)
    print(text.render_comparison(comparison))
    comparison.exit_status()  # 1 if a case got slower or failed

    records.py      compares two whole records, using the modules below
    sides.py        compares each case of one record with its baseline, for `ab`
    sequential.py   judges such a case after every round
    pairing.py      matches each old result with its new one
    verdict.py      judges one pair of results
    inference.py    estimates a ratio of times and its confidence interval
    drift.py        estimates how much the machine's own speed changed
    stragglers.py   finds groups of MPI ranks that fell behind the rest
    differences.py  lists what else differs between the runs, such as drivers and settings
    text.py         writes a comparison as a table, Markdown, CSV or JSON
"""
