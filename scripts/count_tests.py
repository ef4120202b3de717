"""Adds up JUnit reports into one line: N passed, N failed, N skipped."""

import sys
from collections import Counter
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


if __name__ == "__main__":
    cases = (case for path in sys.argv[1:] for case in ElementTree.parse(path).iter("testcase"))
    counts = Counter(map(outcome, cases))
    print(", ".join(f"{counts[word]} {word}" for word in ("passed", "failed", "skipped")))
