"""Runs a SavedModel's step for `rldecon crosscheck`, which starts this as `python -c`.

Arguments: the model's folder, the signature's name, then any ROLE=NAME pairs. Everything passes
through stdin and stdout, so that no file is left whatever happens. Each line that we write starts
with "@rldecon" and a word; arrays are raw float32.

    we      about TEXT
    we      shape K H W             0 where the signature leaves it open
    parent  K H W STEPS, then data, image and psf
    we      step SECONDS            for each step of two runs
    we      first K H W, an array   after the first step, if there are more
    we      repeats 0|1
    we      last K H W, an array
    we      input-error TEXT, or memory-error TEXT, in place of any of these
"""

from __future__ import annotations

import sys

if sys.path[:1] == [""]:
    del sys.path[0]  # Otherwise a file in the user's folder could be imported as a module.

import contextlib
import ctypes
import os
import re
import resource
import signal
import time
from typing import Any

ROLES = ("data", "image", "psf", "psft", "psf_fft", "psft_fft")
REVERSED_NAME = re.compile(r"(psf|otf)_?t(_|$)|_t$|flip|rev|mirror|back")
PR_SET_PDEATHSIG = 1

# TensorFlow and the model may print. Their stdout goes to stderr, and the parent is reached through
# a copy of the original stdout.
channel = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


class MisfitError(Exception):
    """What is wrong with the model or the installation, in words for the user."""


def send(word: str, *values: object) -> None:
    text = " ".join(" ".join(map(str, values)).split())
    channel.write(f"\n@rldecon {word} {text}\n".encode(errors="replace"))
    channel.flush()


def send_volume(word: str, volume: Any) -> None:
    send(word, *volume.shape)
    channel.write(volume.astype("float32", order="C", copy=False).data)
    channel.flush()


def describe(specs: dict[str, Any]) -> str:
    return ", ".join(f"{name} {spec.dtype.name} {spec.shape}" for name, spec in specs.items())


def guess_role(name: str, spec: Any) -> str | None:
    if spec.dtype.is_complex:
        return "psft_fft" if REVERSED_NAME.search(name.lower()) else "psf_fft"
    return name.lower() if name.lower() in ROLES else None


def assign_roles(specs: dict[str, Any], mapping: dict[str, str]) -> dict[str, str]:
    """The name of the input that takes each role."""
    found = f"Its inputs are: {describe(specs) or 'none'}."
    names = {role: name for role, name in mapping.items() if role != "output"}
    for role, name in names.items():
        if name not in specs:
            raise MisfitError(f"the signature has no input '{name}' for --map {role}. {found}")
    if len(set(names.values())) < len(names):
        raise MisfitError(f"--map gives one input two roles. {found}")
    for name, spec in specs.items():
        if name not in names.values():
            guess = guess_role(name, spec)
            if guess is None or guess in names:
                raise MisfitError(
                    f"cannot tell what the signature's input '{name}' is. {found} "
                    f"Use --map ROLE=NAME; the roles are {', '.join(ROLES)}."
                )
            names[guess] = name
    for choices in (["data"], ["image"], ["psf", "psf_fft"]):
        if not names.keys() & choices:
            raise MisfitError(f"the signature takes no {' or '.join(choices)}. {found}")
    for role, name in names.items():
        wanted = ("complex64", "complex128") if role.endswith("_fft") else ("float32", "float64")
        if specs[name].dtype.name not in wanted:
            raise MisfitError(f"the signature's {role} must be {wanted[0]}. {found}")
    return names


def choose_output(outputs: dict[str, Any], mapping: dict[str, str]) -> str:
    name = mapping.get("output", next(iter(outputs)) if len(outputs) == 1 else "")
    if name not in outputs:
        raise MisfitError(
            f"the signature's outputs are: {describe(outputs)}. Pick one with --map output=NAME."
        )
    return name


def last_three(sides: list[Any]) -> list[Any] | None:
    """Returns the shape as [K, H, W], or None if it has one axis or a further one longer than 1."""
    if len(sides) < 2 or any(side not in (1, None) for side in sides[:-3]):
        return None
    return [1, *sides][-3:]


def fixed_sides(specs: dict[str, Any], names: dict[str, str]) -> list[int]:
    """Returns K, H and W, with 0 for each that the signature leaves open."""
    misfit = MisfitError(
        "the signature does not fit data [K,H,W], image [1,H,W] and psf [K,H,W] "
        f"or psf_fft [K,H,W/2+1]. Its inputs are: {describe(specs)}."
    )
    fixed = [0, 0, 0]
    half_widths = set()
    for role, name in names.items():
        if specs[name].shape.rank is None:
            continue
        sides = last_three(specs[name].shape.as_list())
        if sides is None or 0 in sides or (role == "image" and sides[0] not in (1, None)):
            raise misfit
        if role == "image":
            sides[0] = None
        if role.endswith("_fft"):
            half_widths.add(sides.pop())
        for axis, side in enumerate(sides):
            if side is not None and fixed[axis] not in (0, side):
                raise misfit
            fixed[axis] = side or fixed[axis]
    if fixed[2] and half_widths - {None, fixed[2] // 2 + 1}:
        raise misfit
    return fixed


def receive_inputs(tf: Any, specs: dict[str, Any], names: dict[str, str]) -> tuple[Any, int]:
    """The step's arguments by name, on TensorFlow's device, and the number of steps."""
    import numpy as np

    depth, height, width, steps = map(int, sys.stdin.buffer.readline().split())
    arrays: dict[str, Any] = {}
    for role, planes in (("data", depth), ("image", 1), ("psf", depth)):
        samples = sys.stdin.buffer.read(4 * planes * height * width)
        arrays[role] = np.frombuffer(samples, np.float32).reshape(planes, height, width)
    arrays["psft"] = arrays["psf"][:, ::-1, ::-1]

    arguments = {}
    for role, name in names.items():
        spec, array = specs[name], arrays[role.replace("_fft", "")]
        dtype = spec.dtype.as_numpy_dtype
        if spec.dtype.is_complex:
            array = np.stack([np.fft.rfft2(plane.astype(float)).astype(dtype) for plane in array])
        rank = spec.shape.rank or 3
        array = array.reshape(((1,) * rank + array.shape)[-rank:])
        arguments[name] = tf.identity(np.ascontiguousarray(array, dtype))
    return arguments, steps


def run_steps(step: Any, arguments: Any, data: str, output: str, steps: int, first: bool) -> Any:
    """Feeds each result back in as `data`, and returns the last as [K, H, W]."""
    start = arguments[data]
    shape = last_three(start.shape.as_list()) or []
    for done in range(1, steps + 1):
        begun = time.perf_counter()
        result = step(**arguments)[output]
        result[(0,) * result.shape.rank].numpy()  # waits for a GPU without copying the volume
        send("step", time.perf_counter() - begun)
        sides = last_three(result.shape.as_list())
        swapped = sides is not None and sorted(sides) == sorted(shape)
        if result.dtype != start.dtype or not (
            result.shape == start.shape or (swapped and steps == 1)
        ):
            raise MisfitError(
                f"the signature returns {describe({output: result})} for data {start.shape}, "
                "which cannot be its next estimate."
            )
        if first and done == 1 < steps:
            send_volume("first", result.numpy().reshape(sides))
        arguments = {**arguments, data: result}
    return result.numpy().reshape(sides)


def serve(folder: str, signature: str, *pairs: str) -> None:
    try:
        import tensorflow as tf
    except Exception as error:
        raise MisfitError(
            f"{sys.executable} cannot import TensorFlow ({error}). "
            "Run 'pip install tensorflow-cpu' there, or name another Python with --python."
        ) from error
    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)

    model = tf.saved_model.load(folder)
    if signature not in model.signatures:
        others = ", ".join(model.signatures)
        advice = (
            f"Pick one with --signature: {others}."
            if others
            else "It has none: export it with an input_signature on its tf.function."
        )
        raise MisfitError(f"the model has no signature '{signature}'. {advice}")
    step = model.signatures[signature]
    specs = dict(sorted(step.structured_input_signature[1].items()))
    mapping = dict(pair.split("=", 1) for pair in pairs)
    names = assign_roles(specs, mapping)
    output = choose_output(step.structured_outputs, mapping)
    roles = ", ".join(f"{role}={names[role]}" for role in ROLES if role in names)
    device = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
    send("about", f"TensorFlow {tf.__version__} on the {device}; {roles}, output={output}")
    send("shape", *fixed_sides(specs, names))

    arguments, steps = receive_inputs(tf, specs, names)
    last = run_steps(step, arguments, names["data"], output, steps, first=True)
    again = run_steps(step, arguments, names["data"], output, steps, first=False)
    send("repeats", int(last.tobytes() == again.tobytes()))
    send_volume("last", last)


def main() -> None:
    # Leave no core dump, and do not outlive a parent that is killed.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    try:
        serve(*sys.argv[1:])
    except MisfitError as error:
        send("input-error", error)
    except Exception as error:
        kind = type(error).__name__
        lines = [line for line in str(error).splitlines() if line.strip()]
        # TensorFlow puts a stack trace between a heading and the cause.
        cause = " ".join(lines if len(lines) <= 2 else lines[-2:])
        exhausted = isinstance(error, MemoryError) or kind == "ResourceExhaustedError"
        send("memory-error" if exhausted else "input-error", f"TensorFlow failed: {kind}: {cause}")


if __name__ == "__main__":
    main()
