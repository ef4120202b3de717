"""What a volume's file records of how it was made, and what resuming compares."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from .._arrays import as_tensor
from .._job import Job
from .._options import is_image
from .._reading import files
from ._worker_plan import WorkerPlan

# These may change when a recording is resumed.
_RESOURCES = ("device", "threads", "simd", "engine", "cache", "track_divergence")


def _hashed(image: Any, name: str) -> dict[str, str]:
    return {"hash": files.content_hash(as_tensor(image, name))}


def to_json(value: object) -> str:
    """NumPy's numbers and arrays become Python's."""
    return json.dumps(
        value, sort_keys=True, default=lambda it: it.tolist() if hasattr(it, "tolist") else list(it)
    )


def decisive_parameters(plan: WorkerPlan, job: Job, writing: dict[str, Any]) -> dict[str, Any]:
    """All that decides the numbers in a volume. Images stand for their content."""
    parameters = {
        name: _hashed(value, name) if is_image(name, value) else value
        for name, value in plan.options.items()
        if name not in _RESOURCES
    }
    parameters |= job.psf_options()
    parameters |= writing | {
        "psf": {"hash": [job.psf.content_hash()]},
        "iterations": plan.iterations,
        "init": plan.init if isinstance(plan.init, float | None) else _hashed(plan.init, "init"),
        "stop": plan.stop,
    }
    return {
        name: value for name, value in json.loads(to_json(parameters)).items() if value is not None
    }


def file_names(plan: WorkerPlan) -> dict[str, str]:
    """The inputs, other than frames, that are given as files."""
    images = {name: value for name, value in plan.options.items() if is_image(name, value)}
    images["psf"] = plan.psf
    return {name: value for name, value in images.items() if isinstance(value, str)}


def fingerprint_of(parameters: dict[str, Any]) -> str:
    return hashlib.blake2b(to_json(parameters).encode(), digest_size=16).hexdigest()


def explain_change(earlier: str, now: dict[str, Any]) -> str:
    before = json.loads(earlier)
    if before.get("written_by") != now["written_by"]:
        return f"{now['written_by']} did not write it"
    for name in sorted((before.keys() | now.keys()) - {"files", "frame", "input_hash"}):
        if before.get(name) != now.get(name):
            return f"{name} was {before.get(name, 'unset')} and is now {now.get(name, 'unset')}"
    return "it was made with other parameters"


def recorded_input_hash(earlier: str) -> str:
    return str(json.loads(earlier).get("input_hash", ""))
