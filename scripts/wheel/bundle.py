"""Puts into a wheel the libraries that it needs from a conda environment, and their licences.

python bundle.py WHEEL ENVIRONMENT OUTPUT_FOLDER
"""

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PLATFORM = "manylinux_2_28_x86_64"
# Headers and static libraries, which leave no file of their own in the wheel.
COMPILED_IN = {
    *("cli11", "fmt", "nlohmann_json", "tomlplusplus", "xxhash"),
    *("cuda-cccl_linux-64", "cuda-cudart-static_linux-64", "libstdcxx-devel_linux-64"),
}
PREFACE = """\
This wheel holds code of the packages below, as conda-forge builds them. HDF5 is h5py's build, and
nanobind is from PyPI. GCC's sources are at https://gcc.gnu.org. This software is based in part on
the work of the Independent JPEG Group.

"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def isolate_openmp(root: Path) -> None:
    """Gives the bundled OpenMP runtime, and its functions, names that no other has.

    PyTorch loads its own with RTLD_GLOBAL. A module imported after it would call that one, and so
    take PyTorch's thread count, and leave threads that `dismiss_threads` misses before a fork.
    """
    (bundled,) = root.glob("rldecon.libs/libgomp-*")
    runtime = bundled.rename(bundled.with_name("librldecon_openmp.so"))
    symbols = run("x86_64-conda-linux-gnu-nm", "--dynamic", "--defined-only", runtime)
    names = root.parent / "names.txt"
    functions = sorted(set(re.findall(r" T (\w+)", symbols)))
    names.write_text("".join(f"{name} rldecon_{name}\n" for name in functions))
    run("patchelf", "--set-soname", runtime.name, runtime)
    for binary in (runtime, *root.glob("rldecon/*.so*")):
        run("patchelf", "--replace-needed", bundled.name, runtime.name, binary)
        run("patchelf", "--rename-dynamic-symbols", names, binary)


def add_licences(root: Path, environment: Path) -> None:
    # auditwheel has put a hash into each name.
    unowned = {"lib/" + re.sub(r"-\w{8}\.", ".", file.name) for file in root.glob("rldecon.libs/*")}
    unowned |= COMPILED_IN
    (metadata,) = root.glob("*.dist-info")
    folder = metadata / "licenses/bundled"
    rows = []
    packages = {
        package["name"]: package
        for package in (
            json.loads(file.read_text()) for file in environment.glob("conda-meta/*.json")
        )
    }

    def texts_of(name: str) -> Path:
        return Path(packages[name]["extracted_package_dir"], "info/licenses")

    for name, package in packages.items():
        if unowned.isdisjoint(owned := {name, *package["files"]}):
            continue
        unowned -= owned
        licence = package["license"]
        if "GCC-exception" in licence:
            # GCC's packages hold the exception alone, and not the licence that it amends.
            shutil.copytree(environment / "share/licenses/gcc", folder / name)
            shutil.copy(texts_of("ld_impl_linux-64") / "COPYING3", folder / name)
        elif "GPL" in licence:
            sys.exit(f"{name} is under {licence}, and may not be bundled")
        else:
            shutil.copytree(texts_of(name), folder / name)
        rows.append(f"{name} {package['version']}: {licence}")
    if unowned:
        sys.exit(f"there is no licence for {', '.join(sorted(unowned))}")

    nanobind = importlib.metadata.distribution("nanobind")
    texts = str(nanobind.locate_file(f"nanobind-{nanobind.version}.dist-info/licenses"))
    shutil.copytree(texts, folder / "nanobind")
    header = nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h").read_text()
    (folder / "nanobind/robin_map.txt").write_text(header.partition("#ifndef")[0])
    rows.append(f"nanobind {nanobind.version}: BSD-3-Clause AND MIT")
    (folder / "README.txt").write_text(PREFACE + "".join(f"{row}\n" for row in sorted(rows)))


def bundle(wheel: Path, environment: Path, output: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        repair = ("repair", "--plat", PLATFORM, "--only-plat", "--strip", "--wheel-dir", folder)
        run(sys.executable, "-m", "auditwheel", *repair, wheel)
        (repaired,) = folder.glob("*.whl")
        run(sys.executable, "-m", "wheel", "unpack", "--dest", folder, repaired)
        (root,) = filter(Path.is_dir, folder.iterdir())
        add_licences(root, environment)
        isolate_openmp(root)
        output.mkdir(exist_ok=True)
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", output, root)
        return output / repaired.name


if __name__ == "__main__":
    print(bundle(*map(Path, sys.argv[1:])))
