"""The record as Markdown tables and a chart."""

import math
from pathlib import Path

from peers.measurement import OUR_WAYS, OURS, Measurement, Record
from peers.problem import Shape
from peers.steps import PEERS

TITLES = {name: title for name, (_, title) in OUR_WAYS.items()}
TITLES |= {name: peer.title for name, peer in PEERS.items()}


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def _at(record: Record, shape: Shape) -> list[Measurement]:
    return [found for peer in TITLES if (found := record.find(peer, shape))]


def _shapes(record: Record) -> list[Shape]:
    return sorted({m.shape for m in record.measurements}, key=math.prod)


def _comparison_row(m: Measurement, ours: Measurement | None) -> list[str]:
    if m.absent:
        return [TITLES[m.peer], m.absent, *[""] * 6]
    return [
        TITLES[m.peer],
        m.version,
        duration(m.cold_seconds),
        duration(m.warm),
        f"{duration(min(m.warm_seconds))} to {duration(max(m.warm_seconds))}",
        f"{m.warm / ours.warm:.1f}x" if ours and not ours.absent else "",
        f"{m.peak_bytes / 1e9:.2f} GB",
        "" if m.difference is None else f"{m.difference:.1e}",
    ]


def _scaling_cell(m: Measurement | None) -> str:
    if m is None or m.absent:
        return m.absent if m else ""
    return f"{duration(m.warm)}, {m.peak_bytes / 1e9:.1f} GB"


def markdown(record: Record) -> str:
    ours = record.find(OURS, record.shape)
    columns = ["", "version", "cold", "warm", "warm range", "time against rldecon", "peak memory"]
    text = f"One iteration at {list(record.shape)} on {record.hardware}.\n\n" + _table(
        [*columns, "volume differs by"],
        [_comparison_row(m, ours) for m in _at(record, record.shape)],
    )
    text += (
        "\nCold is getting and transforming the PSF, planning or compiling, and the first step."
        " Warm is the median of the later steps. Peak memory is the whole process's, on the host."
        " The last column is relative L2 against the first tool, after the same steps on the same"
        " input.\n"
    )
    shapes = _shapes(record)
    if len(shapes) > 1:
        sizes = [f"{list(s)} ({math.prod(s) / math.prod(record.shape):.2g}x)" for s in shapes]
        rows = [
            [title, *(_scaling_cell(record.find(peer, shape)) for shape in shapes)]
            for peer, title in TITLES.items()
            if any(m.peer == peer for m in record.measurements)
        ]
        text += "\nA warm iteration and peak memory, by size:\n\n" + _table(["", *sizes], rows)
    return text


def draw_chart(record: Record, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    bars, growth = figure.subplots(1, 2)
    figure.suptitle(record.hardware, fontsize="medium")
    colours = {peer: f"C{index}" for index, peer in enumerate(TITLES)}

    timed = [m for m in _at(record, record.shape) if not m.absent]
    drawn = bars.barh(
        [TITLES[m.peer] for m in timed],
        [m.warm for m in timed],
        color=[colours[m.peer] for m in timed],
    )
    bars.bar_label(drawn, [duration(m.warm) for m in timed], padding=3)
    bars.invert_yaxis()
    bars.margins(x=0.18)
    bars.set_xlabel(f"seconds an iteration at {list(record.shape)}")

    for peer in TITLES:
        series = [m for s in _shapes(record) if (m := record.find(peer, s)) and not m.absent]
        voxels = [math.prod(m.shape) for m in series]
        growth.loglog(voxels, [m.warm for m in series], "o-", color=colours[peer])
    growth.set_xlabel("voxels")
    growth.set_ylabel("seconds an iteration")
    growth.grid(alpha=0.3)
    for axes in (bars, growth):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
