"""Makes a conda environment from conda-forge, on a machine that has no conda.

python create.py FOLDER PACKAGE...
"""

import asyncio
import sys

import rattler


async def create(folder: str, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
