"""Prints how many instructions lie between each prefetch of a column sweep and the first wait.

    cuobjdump -sass -arch sm_90 build/release/src/device/cuda/fused_convolver.o |
        python3 scripts/prefetch_distances.py

A load sets one of a warp's six scoreboards, and an instruction that waits on that scoreboard waits
for every load that has set it. Both are in the control bits of an instruction's upper word, from
Volta on.

For sm_90 with CUDA 13.0, and columns of 2048 to 2560, the least are 715 for the spectrum in sweep
1, 182 for it in sweep 3, and 256 for the next plane in sweep 3.
"""

import re
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(.*?);\s*/\* 0x\w+ \*/\s*/\* 0x(\w+) \*/")
NO_SCOREBOARD = 7


class Instruction(NamedTuple):
    text: str
    scoreboard: int
    awaited: int
    target: int | None


def parse(kernel: str) -> list[Instruction]:
    code = []
    for _, text, upper in INSTRUCTION.findall(kernel):
        branch = re.search(r"BRA\b.*0x(\w+)", text)
        target = int(branch[1], 16) // 16 if branch else None
        code.append(Instruction(text, int(upper, 16) >> 46 & 7, int(upper, 16) >> 52 & 63, target))
    return code


def main_loop(code: list[Instruction]) -> list[Instruction]:
    """One pass of the longest loop, by a thread that takes no branch unless all do."""
    loops = [(i.target, end) for end, i in enumerate(code) if i.target is not None]
    place, end = max(loops, key=lambda loop: loop[1] - loop[0])
    path = []
    while place <= end:
        path.append(step := code[place])
        is_jump = step.target is not None and step.target > place and not step.text.startswith("@")
        place = step.target if is_jump and step.target else place + 1
    return path


def distances(loop: list[Instruction]) -> dict[str, list[int]]:
    """The spectrum comes in words. Of the wider loads, only a plane's have a condition."""
    found: dict[str, list[int]] = {"spectrum": [], "plane": []}
    for place, load in enumerate(loop):
        is_wide = ".64 " in load.text.partition(",")[0]
        if "LDG" not in load.text or (is_wide and not load.text.startswith("@")):
            continue
        rest = loop[place:] + loop[:place]
        # Loads return in order, so one without a scoreboard is covered by the next that has one.
        bit = next(i.scoreboard for i in rest if "LDG" in i.text and i.scoreboard != NO_SCOREBOARD)
        waits = (n for n, i in enumerate(rest) if n > 0 and i.awaited >> bit & 1)
        found["plane" if is_wide else "spectrum"].append(next(waits, len(loop)))
    return found


def main() -> None:
    table = Path(sys.argv[1] if sys.argv[1:] else "kernels/cuda/fused_lengths.hpp").read_text()
    lengths = re.findall(r"\}\}[,}];? *// (\d+)", table)
    rows = []
    for kernel in sys.stdin.read().split("Function : ")[1:]:
        if name := re.match(r"\S*?\d+(\w*?ProjectColumns)ILi(\d+)", kernel):
            sweep = "back" if "Back" in name[1] else "forward"
            for kind, found in distances(main_loop(parse(kernel))).items():
                if found:
                    rows.append((int(lengths[int(name[2])]), sweep, kind, found))
    print("length sweep    prefetch  loads  least  median")
    for length, sweep, kind, found in sorted(rows):
        middle = statistics.median_low(found)
        print(f"{length:6} {sweep:8} {kind:9} {len(found):5} {min(found):6} {middle:7}")


if __name__ == "__main__":
    main()
