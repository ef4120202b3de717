"""Deconvolves the sample in napari, which finds the plugin as it does for a user."""

import importlib.metadata
import sys
import time

import napari
import numpy as np
from packaging.requirements import Requirement
from qtpy.QtCore import QCoreApplication

import rldecon

assert rldecon.__file__.startswith(sys.prefix)
needs = [Requirement(line) for line in importlib.metadata.requires("rldecon")]
extra = [need for need in needs if need.marker and need.marker.evaluate({"extra": "napari"})]
assert extra
assert all(importlib.metadata.version(need.name) in need.specifier for need in extra)

viewer = napari.Viewer(show=False)
viewer.open_sample("rldecon", "light_field")
_, widget = viewer.window.add_plugin_dock_widget("rldecon", "Deconvolve")
widget.button.click()
while widget.button.text() == "Cancel":
    QCoreApplication.processEvents()
    time.sleep(0.01)
print(widget.status.text())
np.save("widget.npy", viewer.layers["frame deconvolved"].data)
viewer.close()
