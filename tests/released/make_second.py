"""Has a build of the second release, commit a6366ab, write second.tar.xz.

    python tests/released/make_second.py BUILD

BUILD holds that release's python/. Never run this with a later build: the point of the files is
who wrote them.
"""

import os
import signal
import sys
import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import second_runs as runs

sys.path[:0] = [str(Path(sys.argv[1]).resolve() / "python"), str(runs.ARCHIVE.parents[1] / "cli")]


def make_inputs(spoiled=False):
    from run_scenes import light_field_frame, save, save_hyperstack, spotted_psf

    psf = spotted_psf((3, 16, 20))
    movie = np.float32([light_field_frame(psf, seed) for seed in range(runs.FRAMES)])
    channels = np.stack([movie, movie[::-1]], axis=1)
    if spoiled:
        movie[runs.BAD_FRAME, 3, 3] = channels[runs.BAD_FRAME, 1, 3, 3] = np.nan
    save(Path("psf.tif"), psf)
    save(Path("labels.tif"), np.uint16(np.arange(psf.size).reshape(psf.shape) % 4))
    save_hyperstack(Path("movie.tif"), movie, "TYX")
    save_hyperstack(Path("channels.tif"), channels, "TCYX")


def run(folder, options, killed=False):
    """In a child process, which is killed halfway if `killed`."""

    def progress(done, _total):
        # This gives the writers time to catch up, and makes a summary's checkpoint due.
        time.sleep(0.2 if done == int(done) else 0)
        if done >= runs.FRAMES / 2 + 0.4:
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGKILL)

    if os.fork() == 0:
        import rldecon

        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        rldecon.run(**options, progress=progress if killed else None)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL * killed, folder


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    warnings.simplefilter("ignore")
    make_inputs(spoiled=True)
    for name, options in runs.RUNS.items():
        run(f"{name}-gap", options)
    make_inputs()
    for name, options in runs.RUNS.items():
        run(f"{name}-finished", options)
        run(f"{name}-killed", options, killed=True)
        run(f"{name}-overwriting", options | {"iterations": 2})
        run(f"{name}-overwriting", options | {"overwrite": True}, killed=True)
        for index in range(2 * (name in runs.SHARDED)):
            run(f"{name}-shards", runs.shard_of(options, index))
    with tarfile.open(runs.ARCHIVE, "w:xz") as archive:
        archive.add(".", filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        main()
