#!/usr/bin/env python3
"""Scores --auto on raw files against an expert's flags with the exact PSF and the best -n.

PYTHONPATH=build/release/python build/venv/bin/python scripts/evaluate_auto.py [--seed N]
"""

import argparse
import warnings

from raw_scenes import Recipe, Scene, correlation, simulate

import rldecon

RECIPES = (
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
    Recipe("widefield", "beads", 50, (24, 96, 96)),
    Recipe("widefield", "cells", 1000, (24, 96, 96)),
    Recipe("confocal", "cells", 30, (24, 96, 96)),
)
# The expert tries each, and keeps the one that is most like the truth.
ITERATIONS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100)
ALLOWED_LOSS = 0.05


def expert_scores(scene: Scene) -> dict[int, float]:
    scores = {}
    with rldecon.Plan(scene.psf, scene.frame.shape, method="fast", **scene.expert) as plan:

        def score(done: int, _total: int) -> None:
            if done in ITERATIONS:
                scores[done] = correlation(scene.truth, plan.volume(), plan.corner)

        plan.run(scene.frame, max(ITERATIONS), progress=score)
    return scores


def automatic_score(scene: Scene) -> tuple[float, str]:
    model = scene.expert.get("model")
    results = rldecon.run(scene.frame, scene.raw_psf, True, auto=True, model=model, device="cpu")
    assert results.volumes is not None
    score = correlation(scene.truth, results.volumes, results.report["plans"][0]["corner"])
    return score, results.report["auto"]["flags"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="another gives other scenes")
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore", rldecon.InputWarning)
    losses = []
    for number, recipe in enumerate(RECIPES):
        scene = simulate(recipe, seed * len(RECIPES) + number)
        scene.expert["device"] = "cpu"
        best, count = max((score, n) for n, score in expert_scores(scene).items())
        score, flags = automatic_score(scene)
        losses.append(best - score)
        name = f"{recipe.optics}, {recipe.specimen}, {recipe.electrons:g} e-"
        print(f"{name:27} expert {best:.3f} (-n {count:3})  auto {score:.3f}  {flags}", flush=True)
    print(f"mean loss {sum(losses) / len(losses):.3f}, largest {max(losses):.3f}")
    raise SystemExit(max(losses) > ALLOWED_LOSS)


if __name__ == "__main__":
    main()
