"""scripts/compare-peers, at a small size. The frameworks join in where they are installed."""

import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/compare-peers"


def compare_peers(folder, program, *arguments):
    command = [sys.executable, "-B", SCRIPT, "--shape", "3,46,63", "--rldecon", program]
    return subprocess.run(
        [*command, "--out", folder, *arguments], capture_output=True, text=True, check=False
    )


def test_tools_agree_and_parts_add_to_one_record(binary, tmp_path):
    first = compare_peers(tmp_path, binary, "compare", "--peers", "rldecon,fftw,pytorch-loop")
    assert first.returncode == 0, first.stderr
    second = compare_peers(tmp_path, binary, "scaling", "report", "--peers", "rldecon")
    assert second.returncode == 0, second.stderr

    measurements = json.loads((tmp_path / "record.json").read_text())["measurements"]
    fftw = next(m for m in measurements if m["peer"] == "fftw")
    assert 0 < fftw["difference"] < 1e-5
    assert len({tuple(m["shape"]) for m in measurements if m["peer"] == "rldecon"}) == 5
    assert "FFTW, a plane per thread" in (tmp_path / "table.md").read_text()


def test_a_tool_that_computes_another_volume_fails_the_run(binary, tmp_path):
    impostor = tmp_path / "rldecon"
    impostor.write_text(
        f"#!{sys.executable}\nimport os, sys\n"
        f"os.execv({str(binary)!r}, ['11' if word == '10.0' else word for word in sys.argv])\n"
    )
    impostor.chmod(0o755)
    result = compare_peers(tmp_path, impostor, "compare", "--peers", "fftw,rldecon", "--steps", "1")
    assert result.returncode == 1
    assert "rldecon at [3, 46, 63] differs by" in result.stderr


def test_an_unknown_peer_is_refused(binary, tmp_path):
    result = compare_peers(tmp_path, binary, "--peers", "numpy")
    assert result.returncode == 2
    assert "'numpy' is not one of" in result.stderr
