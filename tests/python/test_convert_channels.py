"""A converted file states what the vendor's file does."""

import sys

import numpy as np
import pytest
from vendor_files import NA, write_nd2

from rldecon import convert
from rldecon._vendors import open_vendor_file


@pytest.mark.parametrize("output", ["b.ome.tif", "b.ome.zarr", "b.h5"])
def test_it_keeps_the_channels_and_their_optics(command, tmp_path, monkeypatch, output):
    def name_channels(parts):
        for key, plane in parts["ImageMetadataSeq|0!"]["sPicturePlanes"]["sPlane"].items():
            plane.update(sDescription=f"dye {key}", uiModalityMask=0x101)

    write_nd2(tmp_path / "a.nd2", np.ones((1, 2, 2, 3, 11, 21), np.uint16), edit=name_channels)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["convert", "a.nd2", output])
    convert.main()
    kept = command.json("info", output)["channels"]
    assert [one["name"] for one in kept] == ["dye a0", "dye a1"]
    assert [(one["name"], one["modality"], one["emission_nm"], one["na"]) for one in kept] == [
        (one.name, one.modality, one.emission, NA) for one in open_vendor_file("a.nd2").channels
    ]
