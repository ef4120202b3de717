"""Names the packages of missing system libraries, which installing a wheel cannot check for."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGES = Path(__file__).with_name("system.txt")


def _missing_libraries(binary: Path) -> list[str]:
    try:
        listing = subprocess.run(
            ["ldd", binary], capture_output=True, text=True, errors="replace", check=False
        )
    except OSError:
        return []  # Without ldd, the loader's own message has to do.
    return sorted(set(re.findall(r"(\S+) => not found", listing.stdout)))


def complaint_about_libraries(binary: Path) -> str | None:
    """What to install so that `binary` loads, or None if it lacks nothing."""
    missing = _missing_libraries(binary)
    if not missing:
        return None
    rows = (line.split() for line in _PACKAGES.read_text().splitlines() if line[:1].isalpha())
    packages = [
        debian
        for stem, debian, _ in rows
        if any(re.match(f"{stem}[^a-z]", library) for library in missing)
    ]
    remedy = f"On Debian or Ubuntu: sudo apt install {' '.join(packages)}\n" if packages else ""
    return (
        f"rldecon needs libraries that are not installed: {' '.join(missing)}\n{remedy}"
        "If your system has other versions of them, install rldecon from its source."
    )


@contextmanager
def naming_missing_libraries() -> Iterator[None]:
    """Rewords the failure to import an extension module."""
    try:
        yield
    except ImportError as error:
        complaint = error.path and complaint_about_libraries(Path(error.path))
        if not complaint:
            raise
        raise ImportError(complaint, name=error.name, path=error.path) from None
