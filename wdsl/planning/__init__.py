"""Chooses, for each case and device, the kernel, its parameters and its launches. Nothing runs here.

    plan = lower(case, target)    # or UnavailableError, which says why the case is skipped
    plan.kernel, plan.params, plan.launches

rows         expands `all`, picks each case's device, and adds the baselines
cards        finds one graphics card in the device lists of two backends
lower        picks the manifest's row that fits a case best, and makes the plan
routes       deals the tokens of a routed product to its experts
parameters   gives that row's parameters their values
families/    the rules for our own kernels' defaults, and the launches of a call
"""
