"""Compare the solver's verdicts on generated functions with what CPython does.

usage: differential.py [FIRST_SEED COUNT]
"""

import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from generated import compare

if __name__ == "__main__":
    warnings.simplefilter("ignore", SyntaxWarning)
    first, count = map(int, sys.argv[1:]) if sys.argv[2:] else (0, 500)
    counts, faults = Counter(), 0
    for seed in range(first, first + count):
        for fault in compare(seed, counts):
            faults += 1
            print(fault, flush=True)
    print(f"{count} functions, {faults} disagreements: {dict(counts)}")
    sys.exit(bool(faults))
