"""Joins the stages into the functions that `wdsl` exports and the commands call.

Nothing here prints or exits.

    record = wdsl.run(wdsl.loads("matmul x { shape = 64x8x256; backend = numpy }"))
    record.results[0].status    # "ok"

running       `run` and `plan_rows`
provenance    describes for the record what was run
git           asks git about commits
output        reserves the record's path, and saves the record
resuming      checks that an earlier run was of the same work
reproducing   `reproduce`, which runs a record's workloads again
overriding    adds the user's overrides to a record's
rebuilding    rebuilds a record's chosen cases, under their names
shared_blocks applies `--only` to names of the form `FILE:NAME`
ab            `ab`, which sets an old backend against a new one
history       `history`, which follows cases through records or commits
modeling      makes the workload that compares a model's formats
examples      copies a bundled workload and its code
devices       `devices`, and the measuring of their ceilings
tuning        `tune`, which shares a budget of time among cases
search        searches for one case's fastest parameters
duel          decides whether one plan is really faster than another
"""
