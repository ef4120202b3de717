"""The `rldecon` command, which hands the process over to the native program."""

import os
import signal
import sys
from pathlib import Path

from .libraries import complaint_about_libraries

_MISSING_RESOURCE = 3


def main() -> None:
    program = Path(__file__).parent / "bin" / "rldecon"
    if complaint := complaint_about_libraries(program):
        print(f"error: {complaint}", file=sys.stderr)
        sys.exit(_MISSING_RESOURCE)
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, ["rldecon", *sys.argv[1:]])
