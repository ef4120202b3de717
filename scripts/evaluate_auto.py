#!/usr/bin/env python3
"""Scores runs with no flags against --no-auto, and against an expert with the best -n.

PYTHONPATH=build/release/python build/venv/bin/python scripts/evaluate_auto.py [--seed N...]
"""

import argparse
import contextlib
import dataclasses
import hashlib
import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from raw_scenes import Array, Recipe, Scene, correlation, placed, simulate

import rldecon

FRAME = (9, 192, 192)
STACK = (24, 96, 96)
# A tuple is one file of several channels, each with its own camera.
RECIPES: tuple[Recipe | tuple[Recipe, ...], ...] = (
    Recipe("ring 3", "beads", 2000),
    Recipe("ring 3", "cells", 30),
    Recipe("square 4", "cells", 500),
    Recipe("hex 7", "beads", 15),
    Recipe("hex 7", "cells", 3000),
    Recipe("square 9", "beads", 300),
    Recipe("square 9", "cells", 10),
    Recipe("square 16", "beads", 30, (9, 320, 320)),
    Recipe("hex 19", "cells", 100, (13, 320, 384)),
    Recipe("square 25", "cells", 1000, (11, 384, 384)),
    Recipe("hex 37", "beads", 5000, (15, 384, 384)),
    Recipe("hex 37", "cells", 20, (9, 384, 384)),
    Recipe("lensless", "beads", 2000, (5, 128, 128)),
    Recipe("lensless", "cells", 200, (3, 128, 128)),
    Recipe("widefield", "beads", 50, STACK),
    Recipe("widefield", "cells", 1000, STACK),
    Recipe("confocal", "cells", 30, STACK),
    Recipe("square 9", "cells", 800, FRAME, field_stop=0.47, extent=1, diffuse=0.4),
    Recipe("hex 7", "cells", 2000, FRAME, field_stop=0.5, extent=1.6, computed_psf=True),
    Recipe("hex 19", "cells", 100, (9, 256, 256), field_stop=0.43, extent=1.6, diffuse=0.5),
    Recipe("square 4", "beads", 300, (9, 160, 160), field_stop=0.45, extent=1.3),
    Recipe("hex 7", "cells", 200, FRAME, diffuse=0.7, computed_psf=True),
    Recipe("square 9", "cells", 1000, FRAME, diffuse=0.3, haze=0.3),
    Recipe("ring 3", "beads", 100, (9, 160, 160), haze=0.15, computed_psf=True),
    Recipe("hex 7", "cells", 20, FRAME, diffuse=0.3, photon_counts=True, computed_psf=True),
    Recipe("widefield", "cells", 2000, STACK, diffuse=0.8),
    Recipe("widefield", "beads", 300, STACK, diffuse=0.9, computed_psf=True),
    Recipe("widefield", "nuclei", 5000, STACK, computed_psf=True),
    Recipe("confocal", "cells", 25, STACK, diffuse=0.6, photon_counts=True, computed_psf=True),
    Recipe("confocal", "nuclei", 100, STACK, photon_counts=True),
    Recipe("confocal", "cells", 300, STACK, skew=1.5, computed_psf=True),
    (Recipe("widefield", "beads", 3000, STACK), Recipe("widefield", "nuclei", 20, STACK)),
)
# The expert tries each, and keeps the one that is most like the truth.
ITERATIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100)


class Score(NamedTuple):
    """Of the scored voxels."""

    correlation: float
    light: float


class Row(NamedTuple):
    name: str
    loss: float
    """Of correlation, to the expert."""
    behind: float
    """Likewise, to --no-auto."""
    light: float | None
    """Over the expert's, where the offset can be known."""


def name_of(recipe: Recipe) -> str:
    words = [recipe.optics, recipe.specimen, f"{recipe.electrons:g} e-"]
    for field in dataclasses.fields(recipe)[4:]:
        if value := getattr(recipe, field.name):
            words.append(field.name + ("" if value is True else f" {value:g}"))
    return ", ".join(words)


def score_of(scene: Scene, volume: Array, corner: Any) -> Score:
    light = placed(volume, corner, scene.truth.shape)[scene.scored].sum(dtype=float)
    return Score(correlation(scene.truth, volume, corner, scene.scored), float(light))


def expert_score(scene: Scene) -> tuple[int, Score]:
    """The best count, and its score."""
    scores: dict[int, Score] = {}

    def best() -> int:
        return max(scores, key=lambda count: scores[count].correlation)

    def keeps_going(done: int, _total: int) -> bool:
        if done in ITERATIONS:
            scores[done] = score_of(scene, plan.volume(), plan.corner)
        # Once noise has taken over, the correlation only falls.
        return done < 20 or done < 2 * best()

    plan = rldecon.Plan(scene.psf, scene.frame.shape, method="fast", device="cpu", **scene.expert)
    with plan, contextlib.suppress(rldecon.Cancelled):
        plan.run(scene.frame, max(ITERATIONS), progress=keeps_going)
    return best(), scores[best()]


def run_scores(scenes: list[Scene], psfs: list[Array], **options: Any) -> tuple[list[Score], str]:
    """Of one run on all channels, and the flags that it chose."""
    image, psf = scenes[0].frame, psfs[0]
    if len(scenes) > 1:
        image, psf = np.array([scene.frame for scene in scenes]), np.array(psfs)
        # A file would state these.
        options |= {"axes": "CZYX", "psf_axes": "CZYX"}
    try:
        results = rldecon.run(image, psf, True, device="cpu", **options)
    except rldecon.InputError as error:
        return [Score(np.nan, np.nan)] * len(scenes), f"refused: {error}"
    assert results.volumes is not None
    volumes = results.volumes.reshape(len(scenes), *results.volumes.shape[-3:])
    corner = results.report["plans"][0]["corner"]
    scores = [score_of(*pair, corner) for pair in zip(scenes, volumes, strict=True)]
    return scores, (results.report.get("auto") or {}).get("flags", "")


def references(scene: Scene, psf: Array, cache: Path | None) -> tuple[int, Score, Score]:
    """The expert's count and score, and the score of --no-auto."""
    digest = hashlib.sha256()
    for part in (scene.frame, psf, scene.scored, *scene.expert.values()):
        digest.update(np.asarray(part).tobytes())
    file = cache / f"{digest.hexdigest()[:16]}.json" if cache else None
    if file and file.exists():
        count, expert, plain = json.loads(file.read_text())
        return count, Score(*expert), Score(*plain)
    (plain,), _ = run_scores([scene], [psf], auto=False, model=scene.expert.get("model"))
    found = (*expert_score(scene), plain)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found))
    return found


def evaluate(channels: tuple[Recipe, ...], number: int, seed: int, cache: Path | None) -> list[Row]:
    """Prints a line for each channel, and one of what was chosen."""
    scenes = [simulate(r, 1000 * seed + 100 * c + number) for c, r in enumerate(channels)]
    psfs = [s.psf if r.computed_psf else s.raw_psf for r, s in zip(channels, scenes, strict=True)]
    scores, flags = run_scores(scenes, psfs, auto=True)
    rows = []
    for recipe, scene, psf, score in zip(channels, scenes, psfs, scores, strict=True):
        count, expert, plain = references(scene, psf, cache)
        kept = score.light / expert.light
        row = Row(
            f"seed {seed}, {name_of(recipe)}",
            expert.correlation - score.correlation,
            plain.correlation - score.correlation,
            kept if scene.offset_can_be_known else None,
        )
        rows.append(row)
        light = f"{kept:.2f}" if scene.offset_can_be_known else f"({kept:.2f})"
        print(
            f"{expert.correlation:6.3f} {count:3} {plain.correlation:9.3f} {score.correlation:8.3f}"
            f" {row.loss:6.3f} {light:^6} {row.name}"
        )
    print(f"{'':43}{flags}", flush=True)
    return rows


def within(limit: float, what: str, figures: list[float], names: list[str]) -> bool:
    """Prints the largest figure. A NaN counts as the largest, and fails."""
    worst = int(np.argmax(figures))
    passed = figures[worst] <= limit
    verdict = "ok" if passed else "FAILED"
    print(f"{verdict:6} {what} {figures[worst]:.3f}, at most {limit}: {names[worst]}")
    return passed


def summarise(rows: list[Row]) -> bool:
    """Whether every limit is met."""
    names, losses = [row.name for row in rows], [row.loss for row in rows]
    checks = [
        within(0.01, "mean loss to the expert", [float(np.mean(losses))], [f"{len(rows)} volumes"]),
        within(0.05, "worst loss to the expert", losses, names),
        within(0.01, "worst loss to --no-auto", [row.behind for row in rows], names),
    ]
    if errors := {row.name: abs(row.light - 1) for row in rows if row.light is not None}:
        checks.append(within(0.1, "worst error in the light", [*errors.values()], [*errors]))
    return all(checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", action="extend", help="default 0")
    parser.add_argument("--only", default="", metavar="TEXT", help="scenes with this in their name")
    parser.add_argument(
        "--expert-cache",
        type=Path,
        metavar="DIR",
        help="keeps the scores of the expert and of --no-auto; empty it when the solver changes",
    )
    arguments = parser.parse_args()
    files = enumerate(entry if isinstance(entry, tuple) else (entry,) for entry in RECIPES)
    picked = [(n, file) for n, file in files if any(arguments.only in name_of(r) for r in file)]
    if not picked:
        parser.error(f"no scene has {arguments.only!r} in its name")
    warnings.simplefilter("ignore", rldecon.InputWarning)
    print("expert  -n --no-auto no flags   loss light  (in brackets if the offset cannot be known)")
    rows = []
    for seed in arguments.seed or [0]:
        for number, channels in picked:
            rows += evaluate(channels, number, seed, arguments.expert_cache)
    raise SystemExit(not summarise(rows))


if __name__ == "__main__":
    main()
