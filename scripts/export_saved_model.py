#!/usr/bin/env python3
"""Exports one Richardson-Lucy step as a TensorFlow SavedModel, for `rldecon crosscheck`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

Sides = Sequence[int | None]


def spectral_step(data: Any, image: Any, psf_fft: Any, psft_fft: Any) -> Any:
    """The step, given the spectra of the PSF and of the PSF reversed in both axes."""
    # Without its size, irfft2d takes the width to be even.
    size = data.shape[1:] if data.shape[1:].is_fully_defined() else tf.shape(data)[1:]
    model = tf.reduce_sum(
        tf.signal.irfft2d(psf_fft * tf.signal.rfft2d(data), size), axis=0, keepdims=True
    )
    return data * tf.signal.irfft2d(tf.signal.rfft2d(image / model) * psft_fft, size)


def rl_step(data: Any, image: Any, psf: Any) -> Any:
    reversed_psf = tf.reverse(psf, axis=(1, 2))
    return spectral_step(data, image, tf.signal.rfft2d(psf), tf.signal.rfft2d(reversed_psf))


def input_specs(shape: Sides, *, spectra: bool = False) -> list[Any]:
    depth, height, width = shape
    specs = [tf.TensorSpec(shape, tf.float32), tf.TensorSpec((1, height, width), tf.float32)]
    if not spectra:
        return [*specs, tf.TensorSpec(shape, tf.float32)]
    bins = tf.TensorSpec((depth, height, width and width // 2 + 1), tf.complex64)
    return [*specs, bins, bins]


def export(step: Any, specs: list[Any], folder: Path, *, jit: bool = False) -> None:
    """Saves `step` as the module's only function, which makes it `serving_default`."""
    module = tf.Module()
    module.step = tf.function(step, input_signature=specs, jit_compile=jit, autograph=False)
    tf.saved_model.save(module, str(folder))


def parse_sides(text: str) -> Sides:
    sides = text.split(",")
    if len(sides) != 3 or not all(s == "any" or (s.isdecimal() and int(s) > 0) for s in sides):
        raise argparse.ArgumentTypeError(f"'{text}' is not K,H,W, each a positive number or 'any'")
    return [None if side == "any" else int(side) for side in sides]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to save the model")
    parser.add_argument(
        "--shape",
        type=parse_sides,
        default="41,2048,2048",
        metavar="K,H,W",
        help="'any' leaves a side open (default: %(default)s)",
    )
    parser.add_argument("--jit", action="store_true", help="set jit_compile, for XLA")
    parser.add_argument(
        "--spectra", action="store_true", help="take psf_fft and psft_fft in place of psf"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a model that exists")
    arguments = parser.parse_args()
    if (arguments.folder / "saved_model.pb").exists() and not arguments.overwrite:
        parser.error(f"{arguments.folder} holds a model already; --overwrite replaces it")
    export(
        spectral_step if arguments.spectra else rl_step,
        input_specs(arguments.shape, spectra=arguments.spectra),
        arguments.folder,
        jit=arguments.jit,
    )


if __name__ == "__main__":
    main()
