"""Exports the right and wrong models of test_crosscheck_tensorflow.py, in TensorFlow's Python."""

import sys
from pathlib import Path

import tensorflow as tf

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
from export_saved_model import export, input_specs, rl_step, spectral_step

SHAPE = (3, 48, 60)


def unflipped(data, image, psf):
    return spectral_step(data, image, tf.signal.rfft2d(psf), tf.signal.rfft2d(psf))


def shifted(data, image, psf):
    return rl_step(data, image, tf.roll(psf, (2, -1), (1, 2)))


def scaled(data, image, psf):
    return 1.002 * rl_step(data, image, psf)


def renamed(x, y, h):
    return {"estimate": rl_step(x, y[None], h), "light": tf.reduce_sum(x)}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    export(rl_step, input_specs(SHAPE), folder / "usual", jit=True)
    export(spectral_step, input_specs((None, None, None), spectra=True), folder / "spectra")
    for step in (unflipped, shifted, scaled):
        export(step, input_specs(SHAPE), folder / step.__name__)

    module = tf.Module()
    specs = [tf.TensorSpec(shape, tf.float32) for shape in (SHAPE, SHAPE[1:], SHAPE)]
    module.step = tf.function(renamed, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder / "renamed"), signatures={"step": module.step})
