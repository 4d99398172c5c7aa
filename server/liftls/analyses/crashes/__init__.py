"""Crashes: operations that raise for a value which the code lets through.

An *origin* is a place where a bad value may be born: a call that may give None, a list that may stay empty, a
variable that has no value yet. Its *scenario* is the set of runs in which that happens. The walk follows each
scenario along the paths that its value and the earlier tests allow, until an operation fails:

    found = PATTERN.search(line)    # origin: `found` is None
    if strict and not found:        # this leaves the path on which `strict` is false
        raise ValueError(line)
    return found.group()            # crash: AttributeError

It looks for witnesses, and proves nothing. So where the code does something with the value that cannot be
followed, the path is given up, as that may well be the check that rules the crash out.

`origins/` finds the origins, `scenarios/` walks them, `ranking.py` weighs the evidence, and `findings.py` is
what the rules ask. `mismatches/` has the faults that need no scenario, such as a misspelt attribute.
"""
