"""One Richardson-Lucy step, as people write it in each framework:

model = background + sum over k of irfft2(rfft2(psf) * rfft2(data))
data = data * irfft2(rfft2(frame / model) * conj(rfft2(psf)))
"""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from peers.problem import BACKGROUND, Floats, Problem


class UnavailableError(Exception):
    """This peer cannot run here."""


@dataclass
class Solver:
    step: Callable[[], None]
    """Returns when the device has finished."""
    volume: Callable[[], Floats]


Prepare = Callable[[Problem], Solver]
Loader = Callable[[str], tuple[str, Prepare]]
"""Takes "cpu" or "cuda", does the importing, which is not timed, and gives the version too."""


def chain(data: Any, step: Callable[[Any], Any], read: Callable[[Any], Floats]) -> Solver:
    def advance() -> None:
        nonlocal data
        data = step(data)

    return Solver(advance, lambda: read(data))


def load_tensorflow(device: str, *, xla: bool) -> tuple[str, Prepare]:
    import tensorflow as tf

    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    elif not tf.config.list_physical_devices("GPU"):
        raise UnavailableError("it sees no GPU")
    rfft2, irfft2 = tf.signal.rfft2d, tf.signal.irfft2d

    def rl_step(data: Any, frame: Any, forward: Any, backward: Any) -> Any:
        size = frame.shape[1:]
        model = tf.reduce_sum(irfft2(forward * rfft2(data), size), axis=0, keepdims=True)
        return data * irfft2(rfft2(frame / (model + BACKGROUND)) * backward, size)

    def prepare(problem: Problem) -> Solver:
        compiled = tf.function(rl_step, jit_compile=xla)
        forward = rfft2(tf.constant(problem.psf()))
        fixed = tf.constant(problem.frame()[None]), forward, tf.math.conj(forward)

        def step(data: Any) -> Any:
            data = compiled(data, *fixed)
            data[0, 0, 0].numpy()
            return data

        return chain(tf.constant(problem.start()), step, np.asarray)

    return tf.__version__, prepare


def load_jax(device: str) -> tuple[str, Prepare]:
    import jax
    import jax.numpy as jnp

    try:
        jax.config.update("jax_default_device", jax.devices(device)[0])
    except RuntimeError as error:
        raise UnavailableError("it sees no GPU") from error
    rfft2, irfft2 = jnp.fft.rfft2, jnp.fft.irfft2

    def rl_step(data: Any, frame: Any, forward: Any, backward: Any) -> Any:
        model = irfft2(forward * rfft2(data), frame.shape).sum(axis=0) + BACKGROUND
        return data * irfft2(rfft2(frame / model) * backward, frame.shape)

    def prepare(problem: Problem) -> Solver:
        compiled = jax.jit(rl_step, donate_argnums=0)
        forward = rfft2(jnp.asarray(problem.psf()))
        fixed = jnp.asarray(problem.frame()), forward, forward.conj()
        start = jnp.asarray(problem.start())
        return chain(start, lambda data: compiled(data, *fixed).block_until_ready(), np.asarray)

    return jax.__version__, prepare


def load_pytorch(device: str, *, plane_loop: bool) -> tuple[str, Prepare]:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise UnavailableError("it sees no GPU")
    rfft2, irfft2 = torch.fft.rfft2, torch.fft.irfft2

    def put(array: Floats) -> Any:
        return torch.from_numpy(array).to(device)

    def whole_stack(problem: Problem, frame: Any) -> Callable[[Any], None]:
        forward = rfft2(put(problem.psf()))
        backward = torch.conj_physical(forward)

        def update(data: Any) -> None:
            model = irfft2(forward * rfft2(data), frame.shape).sum(dim=0) + BACKGROUND
            data *= irfft2(rfft2(frame / model) * backward, frame.shape)

        return update

    def plane_by_plane(problem: Problem, frame: Any) -> Callable[[Any], None]:
        spectra = [rfft2(put(problem.psf_plane(depth))) for depth in range(problem.shape[0])]
        total, product = torch.empty_like(spectra[0]), torch.empty_like(spectra[0])

        def update(data: Any) -> None:
            total.zero_()
            for plane, spectrum in zip(data, spectra, strict=True):
                total.addcmul_(rfft2(plane), spectrum)
            ratio = rfft2(frame / (irfft2(total, frame.shape) + BACKGROUND))
            for plane, spectrum in zip(data, spectra, strict=True):
                torch.conj_physical(spectrum, out=product)
                plane.mul_(irfft2(product.mul_(ratio), frame.shape))

        return update

    def prepare(problem: Problem) -> Solver:
        update = (plane_by_plane if plane_loop else whole_stack)(problem, put(problem.frame()))
        data = put(problem.start())

        def step() -> None:
            update(data)
            if device == "cuda":
                torch.cuda.synchronize()

        return Solver(step, lambda: np.asarray(data.cpu()))

    return torch.__version__, prepare


def load_fftw(device: str) -> tuple[str, Prepare]:
    if device != "cpu":
        raise UnavailableError("it runs only on the CPU")
    source = Path(__file__).with_name("fftw_step.cpp")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "fftw_step.so")
        flags = ["-std=c++20", "-O3", "-march=native", "-fcx-limited-range", "-fopenmp", "-fPIC"]
        try:
            subprocess.run(["g++", *flags, "-shared", source, "-lfftw3f", "-o", built], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise UnavailableError("it needs g++ and libfftw3-dev") from error
        library = ctypes.CDLL(str(built))
    library.baseline_version.restype = ctypes.c_char_p

    def prepare(problem: Problem) -> Solver:
        library.baseline_create(*problem.shape)
        for depth in range(problem.shape[0]):
            library.baseline_set_psf(depth, problem.psf_plane(depth).ctypes)
        frame, data = problem.frame(), problem.start()
        step = partial(library.baseline_step, frame.ctypes, ctypes.c_float(BACKGROUND), data.ctypes)
        return Solver(step, lambda: data)

    return library.baseline_version().decode().split("-")[1], prepare


@dataclass(frozen=True)
class Peer:
    title: str
    load: Loader


PEERS = {
    "fftw": Peer("FFTW, a plane per thread", load_fftw),
    "pytorch-loop": Peer("PyTorch, tuned plane loop", partial(load_pytorch, plane_loop=True)),
    "pytorch": Peer("PyTorch, spectra cached", partial(load_pytorch, plane_loop=False)),
    "jax": Peer("JAX, spectra cached", load_jax),
    "tensorflow": Peer("TensorFlow, spectra cached", partial(load_tensorflow, xla=False)),
    "tensorflow-xla": Peer("TensorFlow with XLA", partial(load_tensorflow, xla=True)),
}
