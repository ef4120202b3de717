"""Has a build of the first release, commit d1b7cf2, write stored/.

    python tests/released/make_stored.py BUILD /data/released

BUILD holds that release's bin/, lib/, include/ and python/. The work is done in the second folder,
which must be new. Its name is recorded in Dask's outputs, so choose one that says nothing of you.
Never run this with a later build: the point of the files is who wrote them.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import released_runs as runs
from dask.callbacks import Callback

BUILD, WORK = (Path(argument).resolve() for argument in sys.argv[1:])
BINARY = BUILD / "bin/rldecon"
# This leaves a core for watching the run. An unbroken run needs it too, to have the same bits.
ONE_THREAD = ("--threads", "1")
sys.path[:0] = [str(BUILD / "python"), str(runs.HERE.parent / "cli")]


def rldecon(*arguments, status=0):
    result = subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout


def make_inputs():
    from run_scenes import light_field_frame, save, save_hyperstack, spotted_psf

    rng = np.random.default_rng(0)
    psf = spotted_psf((5, 16, 20))
    save(WORK / "psf.tif", psf * 2000)
    save(WORK / "raw-psf.tif", np.float32(psf * 1e6 + rng.normal(100000, 20, psf.shape)))
    save(WORK / "mask.tif", np.uint8(rng.uniform(size=(16, 20)) > 0.1))
    save(WORK / "dark.tif", np.float32(rng.uniform(5, 9, (16, 20))))
    np.save("init.npy", np.float32(rng.uniform(0.001, 0.002, (3, 10, 12))))
    for frame in range(runs.FRAMES):
        save_hyperstack(WORK / f"raw/f{frame}.tif", light_field_frame(psf, frame), "YX", pixel=0.25)
    shutil.copytree("raw", "damaged")
    Path("damaged/f1.tif").write_bytes(Path("raw/f1.tif").read_bytes()[:400])
    Path("run.toml").write_text(runs.CONFIG)


def finished_frames(output):
    if output.endswith("/"):
        return len(list(Path(output).glob("f*")))
    with contextlib.suppress(FileNotFoundError):
        journal = Path(f"{output}.journal").read_bytes()
        # It ends in a 64-bit number for each frame, which is 0 until the frame is on the disk.
        return np.count_nonzero(np.frombuffer(journal[-8 * runs.FRAMES :], np.uint64))
    return 0


def kill_command(output, options):
    """Frames take milliseconds, so it may need several tries to kill it between the right two."""
    for _ in range(200):
        arguments = [*runs.run_arguments(output, options), *ONE_THREAD]
        with subprocess.Popen([BINARY, *arguments], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and finished_frames(output) < runs.FINISHED:
                pass
            process.kill()
        if finished_frames(output) == runs.FINISHED:
            return
        for left in Path().glob(output.rstrip("/") + "*"):
            shutil.rmtree(left) if left.is_dir() else left.unlink()
    raise SystemExit(f"{output}: the run could not be killed in time")


def interrupt_dask(output, options):
    def press_ctrl_c(*_):
        if finished_frames(output) == runs.FINISHED:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt), Callback(posttask=press_ctrl_c):
        runs.dask_job(output, options).compute(scheduler="synchronous")
    assert finished_frames(output) == runs.FINISHED


def make_unfinished_runs(expected):
    for output, options in runs.ALL_RUNS.items():
        rldecon(*runs.run_arguments(f"out-{output}", options), *ONE_THREAD)
        expected[runs.name_of(options)] = runs.read(Path(f"out-{output}"))
        (interrupt_dask if output in runs.DASK_RUNS else kill_command)(output, options)

    os.replace("raw/f1.tif", "out-f1.tif")
    shutil.copy("damaged/f1.tif", "raw")
    rldecon(*runs.run_arguments(runs.WITH_GAP, runs.FITTED), status=1)
    os.replace("out-f1.tif", "raw/f1.tif")


def make_whole_files(expected, printed):
    Path("volumes").mkdir()
    for name, options in runs.VOLUMES.items():
        rldecon(*runs.run_arguments(f"volumes/{name}", options, "raw/f0.tif"), "--z-step", "1.5")
        printed["info"][name] = json.loads(rldecon("info", f"volumes/{name}", "--json"))
    for name, (psf, options) in runs.SPECTRA.items():
        rldecon("spectrum", psf, "-o", name, *runs.flags(options))
        rldecon(*runs.run_arguments(f"out-{name}", {}, "raw/f0.tif", name))
        expected[name] = runs.read(Path(f"out-{name}"))


def record_interfaces(printed):
    for name, (arguments, status) in runs.REPORTS.items():
        printed["reports"][name] = json.loads(rldecon(*arguments, "--json", status=status))
    # The processor's name is the only trace of the machine.
    printed["reports"]["run"]["plans"][0]["devices"][0]["device_name"] = "a processor"
    for command in re.findall(r"^  (\w+)  ", rldecon("--help"), re.MULTILINE):
        printed["help"][command] = " | ".join(runs.words_of_help(rldecon(command, "--help")))
    for source in (runs.HERE / "programs").glob("program.*"):
        with tempfile.TemporaryDirectory() as folder:
            text = runs.run_program(source.name, BUILD, BUILD / "include", Path(folder))
        Path(f"{source.name}.txt").write_text(text)
    Path("include/rldecon").mkdir(parents=True)
    shutil.copy(BUILD / "include/rldecon/rldecon.h", "include/rldecon")


def main():
    WORK.mkdir(parents=True)
    os.chdir(WORK)
    expected, printed = {}, {"info": {}, "reports": {}, "help": {}}
    make_inputs()
    make_unfinished_runs(expected)
    make_whole_files(expected, printed)
    record_interfaces(printed)
    np.savez_compressed("unbroken.npz", **expected)
    Path("printed.json").write_text(json.dumps(printed) + "\n")
    shutil.rmtree(runs.STORED, ignore_errors=True)
    shutil.copytree(WORK, runs.STORED, ignore=shutil.ignore_patterns("out", "out[-.]*"))


if __name__ == "__main__":
    main()
