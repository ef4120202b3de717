"""What a volume's file records of how it was made, and what resuming compares."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from .._arrays import as_tensor
from .._job import Job
from .._native import core
from .._reading import files
from ._worker_plan import WorkerPlan

_DEFAULTS = core.Settings().psf_options | core.Settings().fit_options


def _hashed(image: Any, name: str) -> dict[str, str]:
    return {"hash": files.content_hash(as_tensor(image, name))}


def to_json(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def decisive_parameters(plan: WorkerPlan, job: Job, others: dict[str, Any]) -> dict[str, Any]:
    """All that decides the numbers in a volume. Images stand for their content."""
    parameters = job.psf_options() | job.settings.fit_options
    for name in [name for name, value in parameters.items() if value == "image"]:
        parameters[name] = _hashed(plan.options[name], name)
    if parameters["normalize"] == "auto":
        parameters["normalize"] = "plane" if parameters["convention"] == "centered" else "none"
    parameters |= others | {
        "psf": {"hash": [job.psf.content_hash()]},
        "iterations": plan.iterations,
        "init": plan.init if isinstance(plan.init, float | None) else _hashed(plan.init, "init"),
        "stop": plan.stop,
        "written_by": "rldecon.dask",
    }
    return dict(json.loads(to_json(parameters)))


def fingerprint_of(parameters: dict[str, Any]) -> str:
    """It leaves out defaults, so that a later version's new options do not change it."""
    chosen = {name: value for name, value in parameters.items() if value != _DEFAULTS.get(name)}
    return hashlib.blake2b(to_json(chosen).encode(), digest_size=16).hexdigest()


def explain_change(earlier: str, now: dict[str, Any]) -> str:
    before = json.loads(earlier)
    if before.get("written_by") != now["written_by"]:
        return f"{now['written_by']} did not write it"
    for name, value in now.items():
        if before.get(name, value) != value:
            return f"{name} was {before[name]} and is now {value}"
    return "it was made with other parameters"


def recorded_input_hash(earlier: str) -> str:
    return str(json.loads(earlier).get("input_hash", ""))
