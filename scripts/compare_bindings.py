"""Times running and reading one frame from C++, Python and Java, for scripts/compare-bindings."""

import argparse
import filecmp
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tifffile

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
JNA = os.environ.get("JNA_JAR", "/usr/share/java/jna.jar")

# The twin of the C++ and Java examples: the same arguments, and the same part timed.
PYTHON_EXAMPLE = """
import sys, time, numpy, rldecon
*shape, iterations = map(int, sys.argv[4:])
frame = numpy.fromfile(sys.argv[2], numpy.float32).reshape(shape[1:])
plan = rldecon.Plan(numpy.fromfile(sys.argv[1], numpy.float32).reshape(shape))
begun = time.perf_counter()
volume = plan.run(frame, iterations)
print(time.perf_counter() - begun)
volume.tofile(sys.argv[3])
"""


def output_of(*command: str | Path, folder: Path) -> str:
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def simulate(shape: str, folder: Path) -> None:
    output_of(BUILD / "bin/rldecon", "simulate", "--shape", shape, "-o", ".", folder=folder)
    for name in ("psf", "frame"):
        tifffile.imread(folder / f"{name}.tif").astype("float32").tofile(folder / f"{name}.raw")
    for image in folder.glob("*.tif"):
        image.unlink()


def build_programs(folder: Path) -> dict[str, list[str]]:
    libraries = BUILD / "lib"
    linking = (f"-I{ROOT / 'include'}", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lrldecon")
    source = ROOT / "tests/install/outside/deconvolve.cpp"
    output_of("c++", "-std=c++20", "-O2", source, "-o", "native", *linking, folder=folder)
    output_of("javac", "-cp", JNA, "-d", ".", ROOT / "docs/examples/Deconvolve.java", folder=folder)
    return {
        "C++": ["./native"],
        "Python": [sys.executable, "-c", PYTHON_EXAMPLE],
        "Java": ["java", f"-Djna.library.path={libraries}", "-cp", f"{JNA}:.", "Deconvolve"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", default="41,2048,2048", metavar="K,H,W")
    parser.add_argument("-n", "--iterations", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    job = [*arguments.shape.split(","), str(arguments.iterations)]

    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        simulate(arguments.shape, folder)
        programs = build_programs(folder)
        # Untimed: it fills the page cache, and gives the bits that every later run must have.
        output_of(*programs["C++"], "psf.raw", "frame.raw", "expected.raw", *job, folder=folder)
        seconds: dict[str, list[float]] = {language: [] for language in programs}
        languages = list(programs)
        for round_number in range(arguments.rounds):
            first = round_number % len(languages)
            for language in languages[first:] + languages[:first]:
                # Writing the last volume back to the disk would compete with this run.
                os.sync()
                command = (*programs[language], "psf.raw", "frame.raw", "volume.raw", *job)
                seconds[language].append(float(output_of(*command, folder=folder)))
                if not filecmp.cmp(folder / "expected.raw", folder / "volume.raw", shallow=False):
                    sys.exit(f"{language} gave other bits than C++")
                (folder / "volume.raw").unlink()

    native = statistics.median(seconds["C++"])
    print(f"[{arguments.shape}], {arguments.iterations} iterations, {arguments.rounds} rounds")
    for language, times in seconds.items():
        median = statistics.median(times)
        print(
            f"{language:7} median {median:.4f} s ({min(times):.4f} to {max(times):.4f}), "
            f"{median / native:.3f} of C++, same bits"
        )


if __name__ == "__main__":
    main()
