"""What a user's hands and eyes do with the widget."""

import os
import subprocess
import time

import pytest
import tifffile
from run_scenes import relative_error

pytest.importorskip("napari", reason="napari is large: scripts/test --all")
QtCore = pytest.importorskip("qtpy.QtCore")
QTest = pytest.importorskip("qtpy.QtTest").QTest

LEFT = QtCore.Qt.MouseButton.LeftButton
SAME_AS_THE_COMMAND = 1e-6


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        QtCore.QCoreApplication.processEvents()
        time.sleep(0.01)


def finish(widget):
    wait_until(lambda: widget.button.text() == "Deconvolve")
    return widget.status.text()


def deconvolve(widget, expected="Done"):
    QTest.mouseClick(widget.button, LEFT)
    assert expected in finish(widget)


def fill(fields, **texts):
    for name, text in texts.items():
        fields[name].setText(str(text))


def paste_command(widget, binary):
    path = f"{binary.parent}:{os.environ['PATH']}"
    line = widget.command.toPlainText()
    subprocess.run(["sh", "-c", line], env={**os.environ, "PATH": path}, check=True)


def assert_same(layer, file):
    assert relative_error(layer.data.squeeze(), tifffile.imread(file)) < SAME_AS_THE_COMMAND


def first_screen(widget):
    labels = widget.rows.labels
    return {
        name
        for name, label in labels.items()
        if label.parent() is widget.rows.first and not label.isHidden()
    }


def shown_by(widget, *names):
    return [widget.fields[name].placeholderText() for name in names]
