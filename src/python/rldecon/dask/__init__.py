"""Spreads a recording over a Dask cluster, with one plan and one GPU for each worker."""

try:
    from ._folders import WrittenFrame, deconvolve_files
    from ._frames import deconvolve
    from ._recordings import read_frames
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}. rldecon.dask needs: pip install 'dask[array,distributed]'", name=error.name
    ) from None

__all__ = ["WrittenFrame", "deconvolve", "deconvolve_files", "read_frames"]
