"""A file that lacks a plane fails in Python as it does in `rldecon run`."""

import sys

import numpy as np
import pytest
import zarr
from vendor_files import write_nd2

import rldecon
from rldecon import convert


@pytest.mark.filterwarnings("ignore:.*some chunks are not stored")
def test_deconvolve_needs_every_plane(tmp_path):
    path, point = tmp_path / "a.zarr", np.ones((1, 1, 1))
    zarr.create_array(path, shape=(4, 10, 12), dtype="u2", chunks=(1, 10, 12))[:2] = 100
    with pytest.raises(rldecon.InputError, match="plane 2 was never stored"):
        rldecon.deconvolve(path, point, 1, auto=False, model="volume")
    filled = rldecon.deconvolve(f"{path}:filled", point, 1, auto=False, model="volume")
    np.testing.assert_allclose(np.asarray(filled).mean((1, 2)), [100, 100, 0, 0], atol=0.01)


def test_convert_needs_every_plane(tmp_path, monkeypatch, capsys):
    write_nd2(tmp_path / "a.nd2", np.ones((1, 2, 2, 3, 11, 21), np.uint16), frames_stored=4)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["convert", "a.nd2", "b.ome.tif"])
    with pytest.raises(SystemExit, match="2"):
        convert.main()
    assert "never stored" in capsys.readouterr().err
    assert not (tmp_path / "b.ome.tif").exists()
