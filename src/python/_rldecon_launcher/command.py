"""The `rldecon` command. It runs within Python, whose packages read the vendors' files."""

import os
import signal
import sys
from pathlib import Path

from .libraries import complaint_about_libraries

_MISSING_RESOURCE = 3


def main() -> None:
    # Python has taken these over, and the command expects them as its parent left them.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        from rldecon._reading import files
    except ImportError as error:
        # The solver's module fails first, and the command needs the file libraries as well.
        modules = Path(error.path).parent.glob("_files.*.so") if error.path else ()
        complaint = next(map(complaint_about_libraries, modules), None)
        print(f"error: {complaint or error}", file=sys.stderr)
        sys.exit(_MISSING_RESOURCE)
    sys.exit(files.command([os.fsencode(argument) for argument in sys.argv[1:]]))
