"""How often `parse_answer` agrees with the BLINK benchmark's own reading of 1,096 real replies.

python benchmarks/replies.py ../shared/replies/blink.jsonl [--show]
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

from agebias import parse_answer

# The file keeps only yes/no option texts; the other replies get texts that occur in none.
NAMELESS = ["qqqa", "qqqb", "qqqc", "qqqd"]


def readings(path):
    """Each reply, with the reference's reading as `expected` and ours as `read`."""
    for line in path.read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        yield case | {
            "expected": "ABCD".find(case["upstream_label"][1]),
            "read": parse_answer(case["reply"], case["options"] or NAMELESS),
        }


def agreement(cases):
    """For each kind of reply: how many agree, are left unread, or are read as another option."""
    kinds = defaultdict(Counter)
    for case in cases:
        read, expected = case["read"], case["expected"]
        other = "other, chose nothing" if expected < 0 else "other, chose an option"
        fault = "read, reference none" if expected < 0 else "another option"
        outcome = "agree" if read == expected else "left unread" if read < 0 else fault
        kinds["yes/no" if case["options"] else other].update(["replies", outcome])
    return kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", action="store_true", help="print each disagreement")
    arguments = parser.parse_args()
    cases = list(readings(arguments.file))
    for case in cases:
        if arguments.show and case["read"] != case["expected"]:
            print(json.dumps(case))
    for kind, counts in agreement(cases).items():
        figures = ", ".join(f"{name} {count}" for name, count in counts.items())
        print(f"{kind}: {figures} ({counts['agree'] / counts['replies']:.1%} agree)")


if __name__ == "__main__":
    main()
