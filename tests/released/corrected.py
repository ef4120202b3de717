"""The results that the first release got wrong, and what is right.

With padding it dropped the voxels that send under 1% of their light to the frame.
"""

import numpy as np
from scipy import signal

RELEASED_FLOOR = 1e-2
CORRECT_FLOOR = 1e-5


def is_corrected(options):
    return options.get("boundary") == "pad"


def padded_sums(program, floor):
    """The three sums that end a program's line "padded", in float64."""
    i = np.arange(3 * 12 * 16).reshape(3, 12, 16)
    frame = (10 + i * i % 97 + (i % 23 == 0) * 400)[0]
    spot, haze = (20, 0.5) if program == "program.c" else (40, 1.0)
    psf = np.where(i * 37 % 41 == 0, spot + i % 13, haze)[1 if program == "program.py" else 0 :]
    psf /= psf.sum(axis=(1, 2)).mean()

    def back_project(image):
        return np.stack([signal.correlate2d(image, plane, "full") for plane in psf])

    sensitivity = back_project(np.ones(frame.shape))
    volume = 1.0 * (sensitivity > floor * psf.sum(axis=(1, 2), keepdims=True))
    for _ in range(4):
        model = sum(signal.convolve2d(*pair, "valid") for pair in zip(volume, psf, strict=True))
        volume *= back_project(frame / model) / sensitivity
    values = volume[:, 5:17, 7:23].ravel()
    return [values.sum(), values @ (np.arange(values.size) % 7), values @ values]
