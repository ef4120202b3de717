"""Times one Richardson-Lucy step in rldecon and its peers, and writes a table and a chart.

Parts, all by default. Each adds to OUT/record.json, so they can be run apart:
  compare  every tool at --shape, checking that all compute the same volume
  scaling  from a tenth to ten times that many voxels, as far as memory allows
  report   OUT/table.md and OUT/chart.png

The peers are those of the Python that runs this; scripts/requirements/peers.txt lists them.
The status is 1 if a tool fails or its volume differs.
"""

import argparse
import math
import sys
from pathlib import Path

from peers import report
from peers.machine import available_bytes, describe_hardware
from peers.measurement import OUR_WAYS, Measurement, Record
from peers.problem import HEADLINE, Floats, Shape
from peers.runner import AGREEMENT, Runner, relative_l2

ROOT = Path(__file__).resolve().parents[2]
PARTS = ("compare", "scaling", "report")
# Factors on the planes and on each side: a tenth, a quarter, 1, 4 and 10 times the voxels.
SCALES = ((0.4, 0.5), (1, 0.5), (1, 1), (1, 2), (2.5, 2))


def announce(m: Measurement) -> None:
    outcome = m.absent or f"{report.duration(m.warm)} warm, {m.peak_bytes / 1e9:.2f} GB"
    print(f"{m.peer} at {list(m.shape)}: {outcome}", file=sys.stderr, flush=True)


def compare(record: Record, runner: Runner, peers: list[str], rounds: int) -> None:
    """Later rounds add warm steps, in turn, so that a busy spell does not fall on one tool."""
    first_voxels: Floats | None = None
    for round_number in range(rounds):
        for peer in peers:
            result, voxels = runner.measure(peer, record.shape, voxels=round_number == 0)
            announce(result)
            earlier = record.find(peer, record.shape)
            if round_number == 0 or earlier is None or result.failed:
                record.put(result)
            else:
                earlier.warm_seconds += result.warm_seconds
            if voxels is not None and first_voxels is not None:
                result.difference = relative_l2(voxels, first_voxels)
            elif voxels is not None:
                first_voxels = voxels


def scale(record: Record, runner: Runner, peers: list[str]) -> None:
    planes, height, width = record.shape
    last: dict[str, Measurement] = {}
    for deeper, wider in SCALES:
        shape = (math.ceil(planes * deeper), math.ceil(height * wider), math.ceil(width * wider))
        for peer in peers:
            result = record.find(peer, shape) if shape == record.shape else None
            if result is None:
                result = measure_if_it_fits(runner, peer, shape, last.get(peer))
                announce(result)
                record.put(result)
            last[peer] = result


def measure_if_it_fits(
    runner: Runner, peer: str, shape: Shape, smaller: Measurement | None
) -> Measurement:
    if smaller and smaller.absent:
        return Measurement(peer, shape, absent=smaller.absent)
    expected = smaller.peak_bytes * math.prod(shape) / math.prod(smaller.shape) if smaller else 0
    if expected > available_bytes():
        return Measurement(peer, shape, absent="would not fit")
    return runner.measure(peer, shape, voxels=False)[0]


def objections(record: Record) -> list[str]:
    return [
        f"{m.peer} at {list(m.shape)} " + (m.absent or f"differs by {m.difference:.1e}")
        for m in record.measurements
        if m.failed or not (m.difference is None or m.difference < AGREEMENT)
    ]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def shape(text: str) -> Shape:
    planes, height, width = map(positive, text.split(","))
    return planes, height, width


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare-peers", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", default=PARTS)
    add("--shape", type=shape, default=HEADLINE, metavar="K,H,W", help="default 41,2048,2048")
    add("--peers", default=",".join(report.TITLES), metavar="A,B", help="default %(default)s")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    add("--steps", type=positive, default=3, metavar="N", help="warm steps a run (default 3)")
    add("--rounds", type=positive, default=1, metavar="N", help="runs of each tool in `compare`")
    add("--rldecon", type=Path, default=ROOT / "build/release/bin/rldecon", metavar="PATH")
    add("--out", type=Path, default=ROOT / "build/peers", help="default build/peers")
    arguments = parser.parse_args()
    arguments.peers = arguments.peers.split(",")
    for given, known in ((arguments.parts, PARTS), (arguments.peers, report.TITLES)):
        for word in set(given) - set(known):
            parser.error(f"'{word}' is not one of {', '.join(known)}")
    measures = set(arguments.parts) != {"report"}
    if measures and OUR_WAYS.keys() & arguments.peers and not arguments.rldecon.is_file():
        parser.error(f"{arguments.rldecon} does not exist: build it, or give --rldecon")
    if not measures and not (arguments.out / "record.json").is_file():
        parser.error(f"{arguments.out} has no record to report: run `compare` first")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    record_file = arguments.out / "record.json"
    record = Record.load(record_file) if record_file.exists() else None
    if record is None or set(arguments.parts) != {"report"}:
        fresh = Record(arguments.shape, describe_hardware(arguments.device))
        # Figures from another shape or machine must not end up in one table with these.
        if record is None or (record.shape, record.hardware) != (fresh.shape, fresh.hardware):
            record = fresh

    runner = Runner(arguments.device, arguments.steps, arguments.rldecon.resolve())
    try:
        if "compare" in arguments.parts:
            compare(record, runner, arguments.peers, arguments.rounds)
        if "scaling" in arguments.parts:
            scale(record, runner, arguments.peers)
    finally:
        record.save(record_file)
    if "report" in arguments.parts:
        table = report.markdown(record)
        print(table)
        (arguments.out / "table.md").write_text(table)
        try:
            report.draw_chart(record, arguments.out / "chart.png")
        except ModuleNotFoundError:
            print("There is no chart: matplotlib is not installed.", file=sys.stderr)

    for objection in objections(record):
        print(objection, file=sys.stderr)
    return 1 if objections(record) else 0
