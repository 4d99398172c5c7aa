"""Compare the solver's verdicts on generated programs with what CPython does.

usage: differential.py [--objects] [FIRST_SEED COUNT]

The programs are plain functions, or with `--objects` have classes, aliasing and recursion.
"""

import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import generated
import generated_objects

if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    compare = generated_objects.compare if "--objects" in sys.argv else generated.compare
    first, count = [int(word) for word in sys.argv[1:] if word != "--objects"] or (0, 500)
    counts, faults = Counter(), 0
    for seed in range(first, first + count):
        try:
            found = list(compare(seed, counts))
        except Exception:
            found = [f"seed {seed}: the comparison crashed\n{traceback.format_exc()}"]
        faults += len(found)
        for fault in found:
            print(fault, flush=True)
    print(f"{count} programs, {faults} disagreements: {dict(counts)}")
    sys.exit(bool(faults))
