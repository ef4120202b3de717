"""What Linux says of the machine and of this process."""

import os
import subprocess
from pathlib import Path


def _field(file: str, name: str) -> str:
    for line in Path(file).read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == name:
            return value.strip()
    return ""


def _kilobyte_field(file: str, name: str) -> int:
    return int(_field(file, name).split()[0]) * 1024


def peak_resident_bytes() -> int:
    # getrusage would include the peak of the parent that this process was forked from.
    return _kilobyte_field("/proc/self/status", "VmHWM")


def available_bytes() -> int:
    free = _kilobyte_field("/proc/meminfo", "MemAvailable")
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text().strip() if limit.exists() else ""
    return min(free, int(allowed)) if allowed.isdigit() else free


def describe_hardware(device: str) -> str:
    processor = _field("/proc/cpuinfo", "model name") or os.uname().machine
    memory = _kilobyte_field("/proc/meminfo", "MemTotal") / 1e9
    host = f"{processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GB"
    if device == "cpu":
        return host
    query = ["nvidia-smi", "--id=0", "--query-gpu=name", "--format=csv,noheader"]
    return f"{subprocess.check_output(query, text=True).strip()} beside {host}"
