"""Python's entry points with auto=False, for tests that must not depend on what a run chooses."""

import functools

import rldecon
import rldecon.dask

deconvolve = functools.partial(rldecon.deconvolve, auto=False)
run = functools.partial(rldecon.run, auto=False)
lazy_deconvolve = functools.partial(rldecon.dask.deconvolve, auto=False)
deconvolve_files = functools.partial(rldecon.dask.deconvolve_files, auto=False)
