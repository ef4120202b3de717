"""The real widget in a real viewer. `scripts/test --all` gives it napari and a virtual display."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from napari_driving import (
    LEFT,
    SAME_AS_THE_COMMAND,
    QtCore,
    QTest,
    assert_same,
    deconvolve,
    fill,
    finish,
    paste_command,
    wait_until,
)
from run_scenes import blurred_stack, correlation, relative_error, save_hyperstack, skewed_blur

import rldecon
from rldecon._options import OPTIONS


@pytest.fixture
def sample(viewer, widget):
    viewer.open_sample("rldecon", "light_field")
    return viewer.layers["frame"]


def show(viewer):
    """Only where it must be seen, because a virtual display draws slowly."""
    QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
    viewer.show()
    viewer.window.resize(1200, 800)
    QTest.qWait(50)
    viewer.reset_view()


def drag(viewer, start, end):
    """With the mouse, between two points of the world."""
    canvas = viewer.window._qt_viewer.canvas.native
    camera = getattr(viewer, "scene", viewer).camera

    def pixel(point):
        y, x = (np.array(point) - camera.center[-2:]) * camera.zoom
        return canvas.rect().center() + QtCore.QPoint(round(x), round(y))

    QTest.mousePress(canvas, LEFT, pos=pixel(start))
    for point in np.linspace(start, end, 3):
        QTest.mouseMove(canvas, pixel(point))
        QTest.qWait(20)
    QTest.mouseRelease(canvas, LEFT, pos=pixel(end))
    QTest.qWait(20)


# This comes first, because napari draws no circle once layers were removed from a hidden window.
def test_labels_give_the_traces_of_a_recording(viewer, widget, command, binary):
    command("simulate", "-o", ".", "--shape", "7,128,128", "--frames", 40, "--labels")
    viewer.add_image(tifffile.imread(Path("frame.tif").rename("recording.tif")), name="recording")
    widget.psf.source.setCurrentText("file")
    widget.psf.file.setText("psf.tif")
    cells = viewer.add_labels(tifffile.imread("labels.tif"), name="cells")
    widget.labels.setCurrentText("cells")
    fill(widget.fields, pixel_size=1, z_step=1, frame_interval=0.05, iterations=8)
    for box in widget.outputs.values():
        box.setChecked(True)
    deconvolve(widget)

    # The run found a support, and took the labels at the frame's size.
    assert viewer.layers["recording mean"].data.shape != cells.data.shape
    assert "cells fitted" not in viewer.layers
    assert viewer.dims.point[-3] == 3
    assert "cells.tif" in widget.advice.text()
    cells.save("cells.tif")
    paste_command(widget, binary)
    assert_same(viewer.layers["recording deconvolved"], "recording-deconvolved.tif")
    assert_same(viewer.layers["recording projections"], "recording-projections.tif")
    table = np.genfromtxt("recording-traces.csv", delimiter=",", names=True)
    truth = np.genfromtxt("truth.csv", delimiter=",", names=True)
    curves = widget.plot.listDataItems()
    assert [curve.name() for curve in curves] == list(table.dtype.names[2:])
    for curve in curves:
        np.testing.assert_allclose(curve.xData, table["seconds"])
        assert relative_error(curve.yData, table[curve.name()]) < SAME_AS_THE_COMMAND
    assert np.median([correlation(c.yData, truth[c.name()]) for c in curves]) > 0.9

    for name in ("mean", "deviation", "maximum", "deconvolved"):
        viewer.layers[f"recording {name}"].visible = False
    show(viewer)
    picture = Path(os.environ.get("RLDECON_SCREENSHOTS", ".")) / "napari.png"
    red, green, blue, _ = viewer.window.screenshot(str(picture), flash=False).T
    circle = (red < 40) & (green > 150) & (blue > 150)
    assert circle.sum() > 200


def test_the_form_has_every_option_with_its_help(widget):
    assert OPTIONS.keys() - widget.fields.keys() == {
        *("image", "psf", "labels", "pattern", "shard", "dry_run", "track_divergence")
    }
    assert OPTIONS["tv"].help in widget.fields["tv"].toolTip()
    assert widget.fields["boundary"].findText("pad") > 0
    assert widget.fields["auto"].isChecked()
    assert widget.fields.given() == {}
    assert not widget.more.isExpanded()


def test_one_button_gives_the_commands_volume_of_the_sample(viewer, widget, sample, binary):
    deconvolve(widget, "Chose ")
    assert not {"--auto", "--no-auto"} & set(widget.command.toPlainText().split())
    assert widget.advice.text() == ""
    paste_command(widget, binary)
    assert_same(viewer.layers["frame deconvolved"], "frame-deconvolved.tif")
    assert widget.image.currentText() == "frame"


def test_an_unticked_box_turns_the_choices_off(viewer, widget, sample, binary):
    widget.fields["auto"].setChecked(False)
    fill(widget.fields, iterations=2)
    deconvolve(widget)
    assert "Chose" not in widget.status.text()
    assert "--no-auto" in widget.command.toPlainText().split()
    paste_command(widget, binary)
    assert_same(viewer.layers["frame deconvolved"], "frame-deconvolved.tif")
    expected = rldecon.Plan(viewer.layers["psf"].data).run(sample.data, 2)
    np.testing.assert_array_equal(viewer.layers["frame deconvolved"].data, expected)


def test_a_ticked_box_does_not_stand_in_the_way_of_the_tf_convention(widget, sample):
    widget.fields["convention"].setCurrentText("tf")
    fill(widget.fields, iterations=1)
    deconvolve(widget)
    assert "Chose" not in widget.status.text()


def test_a_stacks_own_z_step_counts_before_the_model_is_known(viewer, widget):
    stack = viewer.add_image(np.ones((4, 16, 16)), scale=(3, 2, 2), axis_labels=("z", "y", "x"))
    viewer.add_image(skewed_blur((3, 9, 9)), name="psf", scale=(4, 2, 2))
    assert "--z-step 3" in widget.command.toPlainText()
    stack.axis_labels = ("-3", "-2", "-1")
    assert "--z-step" not in widget.command.toPlainText()
    widget.fields["model"].setCurrentText("light-field")
    assert "--z-step 4" in widget.command.toPlainText()


def test_the_circle_is_dragged_and_the_volume_lies_under_it(viewer, widget, sample, binary):
    viewer.layers.remove("psf")
    sample.scale, sample.translate, sample.units = (500, 500), (1000, 3000), ("nm", "nm")
    widget.psf.source.setCurrentText("file")
    widget.psf.file.setText(sample.metadata["rldecon_file"].replace("frame.tif", "psf.tif"))
    widget.fields["auto"].setChecked(False)
    fill(widget.fields, support="120,130,30", z_step=2, iterations=3)
    widget.support.edit()
    show(viewer)
    drag(viewer, sample.data_to_world((120, 130)), sample.data_to_world((130, 110)))
    y, x, radius = map(float, widget.fields["support"].text().split(","))
    assert (y, x, radius) == pytest.approx((130, 110, 30), abs=1)

    viewer.window._qt_window.hide()
    viewer.layers["support"].data = [[(110, 80), (110, 140), (150, 140), (150, 80)]]
    wait_until(lambda: widget.fields["support"].text() == "130,110,25")
    assert np.ptp(viewer.layers["support"].data[0], axis=0) == pytest.approx([50, 50])

    deconvolve(widget)
    assert "--pixel-size 0.5 " in widget.command.toPlainText()
    paste_command(widget, binary)
    volume = viewer.layers["frame deconvolved"]
    assert_same(volume, "frame-deconvolved.tif")
    assert list(volume.scale) == [2000, 500, 500]
    assert volume.data_to_world((0, 25, 25))[1:] == pytest.approx(sample.data_to_world((130, 110)))


def test_the_optics_serve_a_time_lapse_with_its_files_axes_and_sizes(viewer, widget, binary):
    truth = np.random.default_rng(0).random((6, 24, 28)) ** 20 * 1000
    stacks = np.stack([blurred_stack(truth, skewed_blur((5, 7, 7)), seed=seed) for seed in (0, 1)])
    file = Path("it's $a stack.tif")
    save_hyperstack(file, stacks.astype(np.uint16), "TZYX", pixel=0.2, z_step=0.5)
    (image,) = viewer.open(file)
    widget.fields["auto"].setChecked(False)
    widget.fields["microscope"].setCurrentText("widefield")
    fill(widget.fields, na=0.9, index=1.33, wavelength=520, iterations=2)
    deconvolve(widget)
    paste_command(widget, binary)
    assert_same(viewer.layers[-1], "it's $a stack-deconvolved.tif")
    np.testing.assert_array_equal(viewer.layers[-1].extent.world, image.extent.world)


def test_a_named_output_that_is_too_large_for_memory_gets_no_layer(viewer, widget, monkeypatch):
    viewer.add_image(np.ones((32, 32), np.float32), name="frame")
    viewer.add_image(skewed_blur((3, 9, 9)), name="psf", scale=(4, 2, 2))
    assert "--z-step 4" in widget.command.toPlainText()
    widget.fields["auto"].setChecked(False)
    widget.fields["compression"].setCurrentText("deflate")
    deconvolve(widget)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    fill(widget.fields, output="kept.tif")
    deconvolve(widget, "too large for memory")
    assert len(viewer.layers) == 3
    assert tifffile.imread("kept.tif").shape == (3, 32, 32)


def test_flat_labels_go_through_every_depth(viewer, widget, sample):
    labels = viewer.add_labels(np.zeros((128, 128), np.uint8), scale=(2, 2), name="flat")
    widget.labels.setCurrentText("flat")
    widget.fields["auto"].setChecked(False)
    fill(widget.fields, support="128,128,20", iterations=2)
    labels.data[0, 0] = 1
    deconvolve(widget, "flat has no label within the volume")
    labels.data[60:70, 60:70] = 7
    deconvolve(widget)
    volume, fitted = viewer.layers["frame deconvolved"].data, viewer.layers["flat fitted"].data
    assert fitted[:, 13:30, 13:30].all()
    (curve,) = widget.plot.listDataItems()
    assert curve.yData == pytest.approx([volume[fitted == 7].mean()], rel=1e-5)


class SlowPlanes:
    """A lazy array that keeps a run in its set-up for a minute."""

    shape, dtype, ndim, size = (600, 16, 16), np.dtype(np.float32), 3, 600 * 16 * 16
    reads = 0

    def __getitem__(self, key):
        self.reads += 1
        time.sleep(0.1)
        return np.ones(self.shape, self.dtype)[key]


@pytest.mark.parametrize("stage", ["set-up", "iterations"])
def test_cancel_ends_a_run_within_a_second(viewer, widget, stage):
    slow = SlowPlanes()
    viewer.add_image(np.random.default_rng(0).poisson(50, (64, 64)))
    psf = slow if stage == "set-up" else skewed_blur((3, 9, 9))
    viewer.add_image(psf, name="psf", contrast_limits=(0, 1), visible=False)
    widget.fields["auto"].setChecked(False)
    fill(widget.fields, iterations=10**8)
    slow.reads = 0
    QTest.mouseClick(widget.button, LEFT)
    # Either is seen only if the window's thread is free during the run.
    wait_until(lambda: slow.reads > 2 or widget.progress.maximum() > 0)
    begun = time.monotonic()
    QTest.mouseClick(widget.button, LEFT)
    assert finish(widget).startswith("Cancelled")
    took = time.monotonic() - begun
    print(f"cancelled in {took:.2f} s")
    assert took < 1
    assert len(viewer.layers) == 2


def test_closing_the_widget_ends_its_run(viewer):
    viewer.add_image(np.random.default_rng(0).random((3, 16, 16)), axis_labels=("time", "y", "x"))
    viewer.add_image(skewed_blur((3, 9, 9)), name="psf")
    dock, widget = viewer.window.add_plugin_dock_widget("rldecon", "Deconvolve")
    widget.fields["auto"].setChecked(False)
    assert "--axes TYX " in widget.command.toPlainText()
    fill(widget.fields, iterations=10**9)
    QTest.mouseClick(widget.button, LEFT)
    viewer.window.remove_dock_widget(dock)
    assert finish(widget).startswith("Cancelled")


def test_bad_input_shows_its_cause(viewer, widget):
    widget.fields["auto"].setChecked(False)
    deconvolve(widget, "Choose a layer for “image”")
    frame = viewer.add_image(np.ones((32, 32), np.float32), name="-frame")
    widget.psf.source.setCurrentText("layer")
    deconvolve(widget, "Choose the layer for “PSF”")
    viewer.add_image(skewed_blur((3, 9, 9)), name="psf")
    assert widget.command.toPlainText().startswith("rldecon run frame.tif --psf psf.tif ")
    assert "frame.tif, psf.tif" in widget.advice.text()
    frame.scale = (0.5, 0.25)
    assert "--pixel-size 0.5,0.25 " in widget.command.toPlainText()
    fill(widget.fields, iterations="many")
    deconvolve(widget, "“iterations”: 'many'")
    fill(widget.fields, iterations=1, mask="<b>absent.tif")
    deconvolve(widget, "<b>absent.tif")
    fill(widget.fields, mask="")
    frame.data[3, 4] = np.nan
    deconvolve(widget, "NaN")
    assert len(viewer.layers) == 2
    frame.data[3, 4] = 1
    deconvolve(widget)
