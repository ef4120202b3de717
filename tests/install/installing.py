import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROMISED_ACCURACY = 1e-5
JNA = Path(os.environ.get("JNA_JAR", "/usr/share/java/jna.jar"))
# Java takes the encoding of file names from the locale.
UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


def run(*command, status=0, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result
