"""Our seed files, and random damage to text and to JSON."""

import copy
import re
from pathlib import Path

SEEDS = Path(__file__).with_name("seeds")
CODE = (SEEDS / "code.txt").read_text(encoding="utf-8")

PIECES = [
    *"()[]{}'\"#\\:;,@=*. \t\f\n\r",
    *(
        "\r\n",
        "\\\n",
        '"""',
        "'''",
        'f"{',
        "rf'",
        "    ",
        "\n    ",
        "\n\n",
        "é",
        "😀",
        "\u2028",
        "\x85",
        "\x0b",
    ),
    *("def ", "class ", "async ", "lambda ", "if ", "else", "return ", "pass", "0", "None", "# note\n"),
    *("\ndef g(x): return 1 / x\n", "\nclass K:\n", "\n@cache\n", "\n    def m(self): ...\n"),
]
VALUES = [
    *(None, True, False, 0, 1, -1, 3, 2**31, 10**30, -(10**30), 0.5, 1e308),
    *("", " ", "\n", "\0", "\ud800", "é😀", "unknown", "class", "a b", "1/0", "x" * 5000, "9" * 5000, "nan"),
    *(
        '"""',
        "\\",
        "{0}{9}{",
        "*",
        "../../up.py",
        "/",
        "app.py",
        "app.py:0:0",
        "app.py:999",
        "file://[",
        "%00",
    ),
    *([], [[]], [None], [1], ["a"], {}, {"": ""}, {"text": 1}),
]


def damaged(rng, text, most=3):
    """`text` after a few of the slips that typing and pasting make."""
    for _ in range(rng.randint(1, most)):
        at = rng.randint(0, len(text))
        lines = re.findall(r"[^\n]*\n|[^\n]+", text) or [""]
        line = rng.randrange(len(lines))
        match rng.randrange(8):
            case 0 | 1 | 2:
                lines = [text[:at], rng.choice(PIECES), text[at:]]
            case 3:
                lines = [text[:at], text[at + rng.choice([1, 1, 3, 40]) :]]
            case 4:
                del lines[line]
            case 5:
                lines.insert(rng.randrange(len(lines)), lines[line])
            case 6:
                lines[line] = rng.choice(PIECES) + lines[line]
            case 7:
                lines[line] = rng.choice(["", " ", "    ", "\t", "        "]) + lines[line].lstrip(" ")
        text = "".join(lines)
    return text


def damaged_json(rng, document):
    """A copy with a few values dropped, repeated, misplaced or replaced."""
    document = copy.deepcopy(document)
    for _ in range(rng.randint(1, 3)):
        slots = list(_slots(document))
        holder, key = rng.choice(slots)
        other, other_key = rng.choice(slots)
        match rng.randrange(7), holder[key]:
            case 0, _:
                del holder[key]
            case 1, _:
                holder[key] = copy.deepcopy(other[other_key])
            case 2, list(items):
                items += copy.deepcopy(items)
            case 2 | 3 | 4, str(text):
                holder[key] = damaged(rng, text)
            case _:
                holder[key] = copy.deepcopy(rng.choice(VALUES))
    return document


def _slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(value[key])
