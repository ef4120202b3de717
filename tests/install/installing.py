import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROMISED_ACCURACY = 1e-5
IJ = Path(os.environ.get("IJ_JAR", "/usr/share/java/ij.jar"))
JNA = Path(os.environ.get("JNA_JAR", "/usr/share/java/jna.jar"))
# Java takes the encoding of file names from the locale.
UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


def run(*command, status=0, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def volume_from_imagej(command, job):
    """Has `command` put the plugin into a new ImageJ, which then runs the job."""
    if not (shutil.which("java") and shutil.which("xvfb-run") and IJ.exists() and JNA.exists()):
        pytest.skip("needs Java, Xvfb, ImageJ and JNA: scripts/setup fiji")
    home = job.folder / "Fiji é.app"
    (home / "plugins").mkdir(parents=True)
    run(command, "fiji", home)
    shutil.copy(JNA, home / "plugins/jna.jar")
    macro = job.folder / "job.ijm"
    macro.write_text(
        f'open("{job.folder}/frame.tif");'
        f'run("rldecon", "psf=[{job.folder}/psf.tif] no_auto output=[{job.folder}/fiji.npy]");'
    )
    settings = (f"-Dplugins.dir={home}", f"-Duser.home={home}", "-XX:TieredStopAtLevel=1")
    imagej = ("java", *settings, "-cp", IJ, "ij.ImageJ", "-batch", macro)
    seen = run("xvfb-run", "-a", *imagej, env=UTF8, timeout=120)
    assert (job.folder / "fiji.npy").exists(), seen.stdout + seen.stderr
    return np.load(job.folder / "fiji.npy")
