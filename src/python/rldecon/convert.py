"""Copies an ND2, CZI, LIF or DeltaVision file to a format that the command reads."""

import argparse
import sys

from ._errors import Error, InputError
from ._reading import files
from ._run import settings_for


def main() -> None:
    parser = argparse.ArgumentParser("python -m rldecon.convert", description=__doc__)
    parser.add_argument("input", help="a.nd2, or a.nd2:2 for one position or scene, from 0")
    parser.add_argument("output", help="a .ome.zarr, .ome.tif, .tif, .h5 or .npy")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    given = parser.parse_args()
    try:
        settings = settings_for(
            {"image": given.input, "output": given.output, "overwrite": given.overwrite}
        )
        files.convert(settings)
        for line in settings.warnings:
            print(f"note: {line}", file=sys.stderr)
    except Error as error:
        parser.exit(2 if isinstance(error, InputError) else 3, f"error: {error}\n")


if __name__ == "__main__":
    main()
