"""How often `parse_answer` agrees with the BLINK benchmark's own reading of 1,096 real replies.

python benchmarks/replies.py ../shared/replies/blink.jsonl [--show]
"""

import argparse
import json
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
    kinds = {
        "yes/no": [c for c in cases if c["options"]],
        "other, chose nothing": [c for c in cases if not c["options"] and c["expected"] < 0],
        "other, chose an option": [c for c in cases if not c["options"] and c["expected"] >= 0],
    }
    return {
        kind: {
            "replies": len(found),
            "agree": sum(c["read"] == c["expected"] for c in found),
            "left unread": sum(c["read"] < 0 <= c["expected"] for c in found),
            "read, reference none": sum(c["expected"] < 0 <= c["read"] for c in found),
            "another option": sum(0 <= c["read"] != c["expected"] >= 0 for c in found),
        }
        for kind, found in kinds.items()
    }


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
