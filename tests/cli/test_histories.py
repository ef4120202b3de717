"""Random histories of runs, faults and changes over every kind of output, against a simple model.

The model: a run that ends gives an unbroken run's outputs, and one that is refused changes nothing.
One that was stopped resumes with the same command. A finished file is always some unbroken run's,
and no file that is not ours ever changes. $RLDECON_HISTORIES asks for more seeds.
"""

import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from run_scenes import light_field_frame, save, save_hyperstack, spotted_psf
from sink_checks import contents, read, scattered_labels

PSF = spotted_psf((2, 12, 16))
FRAMES = 5
DISK_FULL = 0
VOLUMES = [
    "v.tif",
    "v.ome.zarr",
    "v/",
    "v.h5 --compression deflate",
    "v/ --format ome.zarr",
    "v.npy",
    "v.ome.tif --compression deflate",
]
FOREIGN = ["notes.txt", "v/other_0001.tif", "v/movie_0009.tif", "v.lock", "s.npy.txt"]


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).with_name("disk_faults.c")
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer}


def same(one, other):
    return one.shape == other.shape and np.array_equal(one, other, equal_nan=True)


class History:
    def __init__(self, rldecon, faults, seed):
        self.rldecon, self.faults, self.random = rldecon, faults, random.Random(seed)
        self.root, self.folder = rldecon.folder, rldecon.folder / "work"
        volumes, *self.flags = VOLUMES[seed % len(VOLUMES)].split()
        self.outputs = {
            "--output": volumes,
            "--projections": ("p.tif", "p.zarr", "p.h5")[seed % 3],
            "--summary": ("s.npy", "s.zarr")[seed // 2 % 2],
            "--traces": ("t.csv", "t.h5")[seed // 3 % 2],
        }
        self.channels = 1 + seed % 2
        self.flags += ["--psf", "../psf.tif"] * self.channels + ["--labels", "../labels.tif"]
        save(self.root / "psf.tif", PSF)
        save(self.root / "labels.tif", scattered_labels(PSF.shape))
        for name in FOREIGN:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(name)
        # Each frame's seed, or None for one that is spoiled.
        self.movie = tuple(range(FRAMES))
        self.save_movie()
        self.unbroken = {}
        # The iterations and the movie of the run that the outputs are known to be of.
        self.begun = None

    def save_movie(self):
        frames = np.float32([light_field_frame(PSF, seed or 0) for seed in self.movie])
        frames = np.stack([frames, frames[:, ::-1]][: self.channels], axis=1)
        frames[[seed is None for seed in self.movie], -1, 3, 3] = np.nan
        save_hyperstack(self.root / "movie.tif", frames, "TCYX")

    def arguments(self, iterations, *flags, outputs=None):
        named = [word for pair in (outputs or self.outputs).items() for word in pair]
        return (
            "run",
            "../movie.tif",
            "-n",
            iterations,
            "--threads",
            1,
            *self.flags,
            *named,
            *flags,
        )

    def results(self, folder):
        """Each finished file's samples, by its name."""
        files = [folder / name for name in self.outputs.values() if name != "v/"]
        files += (folder / "v").glob("movie_000[0-4].*")
        is_whole = lambda file: file.is_file() or (file / "zarr.json").exists()  # noqa: E731
        return {file.name: read(file) for file in files if is_whole(file)}

    def expected(self, iterations):
        if (iterations, self.movie) not in self.unbroken:
            (folder := self.root / str(len(self.unbroken))).mkdir()
            self.rldecon(*self.arguments(iterations), cwd=folder, status=self.status)
            self.unbroken[iterations, self.movie] = self.results(folder)
        return self.unbroken[iterations, self.movie]

    @property
    def status(self):
        return int(None in self.movie)

    def assert_unbroken(self, iterations):
        found, expected = self.results(self.folder), self.expected(iterations)
        assert found.keys() == expected.keys()
        assert [name for name in found if not same(found[name], expected[name])] == []
        left = [name for name in contents(self.folder) if "/." in f"/{name}" or ".partial" in name]
        # A kill can leave the temporary file of something that is not written again.
        assert [name for name in left if not name.endswith(".0.partial")] == []

    def run(self, fault=None, iterations=None, mode=None):
        iterations = iterations or self.random.choice([2, 2, 3])
        mode = mode or self.random.choice(["--resume", "--resume", "--overwrite", "--json"])
        expected, before, files = self.expected(iterations), self.results(self.folder), self.files()
        environment = os.environ
        if fault is not None:
            moment = self.random.randrange(1, self.random.choice([60, 150, 300]))
            environment = {**self.faults, "FAULT_SIGNAL": str(int(fault)), "FAULT_AT": str(moment)}
        arguments = self.arguments(iterations, mode, "--report", "r.json")
        result = self.rldecon(*arguments, cwd=self.folder, env=environment, status=None)
        print(
            iterations, mode, fault, environment.get("FAULT_AT"), result.returncode, result.stderr
        )
        if result.returncode == 2:
            assert mode != "--overwrite"
            assert mode != "--resume" or self.begun != (iterations, self.movie)
            assert self.files() == files
        elif result.returncode in (0, 1):
            assert result.returncode == self.status
            self.assert_unbroken(iterations)
            self.begun = iterations, self.movie
        else:
            assert result.returncode == (3 if fault == DISK_FULL else -fault)
            self.assert_whole(before, expected)
            if "device: " in result.stderr:
                self.begun = iterations, self.movie
            elif mode == "--overwrite" or self.begun != (iterations, self.movie):
                self.begun = None

    def files(self):
        """But for the locks of killed runs, which any run clears away."""
        files = contents(self.folder).items()
        return {name: data for name, data in files if ".claim-" not in name and ".lock" not in name}

    def assert_whole(self, before, expected):
        for name, samples in self.results(self.folder).items():
            versions = [results[name] for results in (before, expected) if name in results]
            # A store that was published with a gap is completed where it is, frame by frame.
            assert name.endswith(".zarr") or any(same(samples, one) for one in versions), name
        for name in before.keys() & expected.keys():
            # It takes two renames to replace a store, and a kill may come between them.
            assert name.endswith(".zarr") or name in self.results(self.folder)

    def stop(self):
        self.run(self.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, DISK_FULL]))

    def resume(self):
        self.run(iterations=self.begun and self.begun[0], mode="--resume")

    def change_input(self, may_spoil=True):
        movie, frame = list(self.movie), self.random.randrange(FRAMES)
        if None in movie:
            frame = movie.index(None)
        spoils = may_spoil and None not in movie and self.random.random() < 0.5
        movie[frame] = None if spoils else self.random.randrange(FRAMES, 10**6)
        # A frame that failed may be mended, and the run then resumes.
        if self.begun and self.begun[1] == self.movie and None in self.movie:
            self.begun = self.begun[0], tuple(movie)
        self.movie = tuple(movie)
        self.save_movie()

    def two_at_once(self):
        mode = self.random.choice(["--resume", "--overwrite"])
        both = [self.rldecon.start(*self.arguments(n, mode), cwd=self.folder) for n in (2, 3)]
        errors = [process.communicate()[1] for process in both]
        ended = [n for n, process in zip((2, 3), both, strict=True) if process.returncode != 2]
        assert ended or mode == "--resume", errors
        # The report is left out, as an earlier one is of another run.
        (self.folder / "r.json").unlink(missing_ok=True)
        (self.folder / ".r.json.overwriting").unlink(missing_ok=True)
        if ended:
            summary = self.results(self.folder)[self.outputs["--summary"]]
            (last,) = [
                n for n in ended if same(summary, self.expected(n)[self.outputs["--summary"]])
            ]
            self.assert_unbroken(last)
            self.begun = last, self.movie

    def shard_and_merge(self):
        (folder := self.root / "shards").mkdir()
        shared = [flag for flag in ("--output", "--projections") if self.outputs[flag][-1] in "/r"]
        changes = None not in self.movie and self.random.random() < 0.4
        statuses = []
        for shard in self.random.sample(range(2), 2):
            own = {f: n if f in shared else f"{shard}{n}" for f, n in self.outputs.items()}
            arguments = self.arguments(2, "--shard", f"{shard}/2", "--resume", outputs=own)
            fault = {"FAULT_SIGNAL": "9", "FAULT_AT": str(self.random.randrange(1, 120))}
            self.rldecon(*arguments, cwd=folder, env=self.faults | fault, status=None)
            statuses.append(self.rldecon(*arguments, cwd=folder, status=None).returncode)
            if changes and len(statuses) == 1:
                self.change_input(may_spoil=False)
        for flag in self.outputs.keys() - shared:
            name = self.outputs[flag]
            merging = ("merge", f"0{name}", f"1{name}", "-o", name)
            status = self.rldecon(*merging, cwd=folder, status=None).returncode
            assert status == (2 if changes else self.status), (flag, statuses)
        if not changes:
            found, expected = self.results(folder), self.expected(2)
            assert [name for name in expected if not same(found[name], expected[name])] == []
        shutil.rmtree(folder)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RLDECON_HISTORIES", len(VOLUMES)))))
def test_any_history_ends_in_an_unbroken_runs_outputs_or_a_refusal(rldecon, faults, seed):
    history = History(rldecon, faults, seed)
    steps = [history.stop] * 14 + [history.resume] * 6 + [history.run, history.change_input] * 3
    steps += [history.two_at_once, history.shard_and_merge] * 2
    for step in [*history.random.sample(steps, len(steps)), history.resume]:
        print(step.__name__, history.movie)
        step()
        assert [(history.folder / name).read_text() for name in FOREIGN] == FOREIGN
    history.run(mode="--overwrite")
