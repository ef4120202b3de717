"""Vendors' files and channels, and where their results lie."""

import numpy as np
import pytest
import tifffile
from napari_driving import assert_same, deconvolve, fill, first_screen, paste_command, shown_by
from run_scenes import beads, blurred_stack, relative_error, save, skewed_blur, spotted_psf
from vendor_files import EMISSIONS, INTERVAL, NA, VOXEL, write_dv, write_lif, write_nd2

import rldecon
from rldecon._lazy import LazyArray
from rldecon._vendors import open_vendor_file

SAMPLES = np.random.default_rng(0).integers(100, 900, (2, 3, 2, 4, 20, 24), np.uint16)
"""Positions, T, C, Z, Y, X."""
OPTICS = {"na": 1.2, "index": 1.33, "pixel_size": 0.1, "z_step": 0.3, "iterations": 2}


def stacks(channels=2):
    blur = skewed_blur((5, 7, 7))
    return np.stack([blurred_stack(beads((6, 20, 24), c), blur) for c in range(channels)])


@pytest.mark.parametrize(
    ("name", "write", "scenes"),
    [("a.nd2", write_nd2, [0, 1]), ("é b.LIF", write_lif, [0, 1]), ("a.r3d", write_dv, [1])],
)
def test_a_vendors_file_opens_unread(viewer, tmp_path, monkeypatch, name, write, scenes):
    write(tmp_path / name, SAMPLES)
    read, planes = LazyArray.read, []
    monkeypatch.setattr(LazyArray, "read", lambda *given: planes.append(1) or read(*given))
    layers = viewer.open(name, plugin="rldecon")
    assert 0 < len(planes) < 12 * len(scenes)
    assert len(layers) == 2 * len(scenes)
    for layer, expected in zip(
        layers, SAMPLES[scenes].swapaxes(1, 2).reshape(-1, 3, 4, 20, 24), strict=True
    ):
        np.testing.assert_array_equal(layer.data, expected)
        assert layer.axis_labels == tuple("TZYX")
        assert layer.scale[1:] == pytest.approx(list(VOXEL.values()))
        assert {str(unit) for unit in layer.units[1:]} == {"micrometer"}
    assert layers[0].colormap != layers[1].colormap
    assert viewer.dims.nsteps[:2] == (3, 4)


def test_a_real_nd2_keeps_its_names_colours_and_place(viewer, public_data):
    file = public_data / "nikon/four_channels.nd2"
    layers = viewer.open(file, plugin=None)
    assert [layer.name for layer in layers] == ["Mono", "DAPI", "FITC BP", "TRITC BP"]
    assert [layer.visible for layer in layers] == [False, True, True, True]
    assert layers[3].colormap.colors[-1] * 255 == pytest.approx([255, 191, 0, 255])
    assert layers[0].translate == pytest.approx(open_vendor_file(str(file)).position[1:])
    assert layers[0].translate.all()


def test_a_damaged_file_is_refused_by_name(viewer, tmp_path):
    (tmp_path / "cut.nd2").write_bytes(b"\0" * 100)
    with pytest.raises(rldecon.InputError, match=r"cut\.nd2"):
        viewer.open("cut.nd2", plugin="rldecon")


def test_a_plane_that_was_never_stored_is_shown_black_but_not_solved(viewer, widget, tmp_path):
    write_nd2(tmp_path / "a.nd2", SAMPLES[:1], frames_stored=10)
    raw, _ = viewer.open("a.nd2", plugin=None)
    viewer.dims.current_step = (2, 3, 0, 0)
    assert not np.any(raw.data[2, 3])
    widget.image.setCurrentText(raw.name)
    widget.fields["microscope"].setCurrentText("widefield")
    fill(widget.fields, iterations=1)
    deconvolve(widget, "never stored")
    assert np.isnan(viewer.layers[-1].data).all(axis=(1, 2, 3)).tolist() == [False, False, True]


def test_a_files_channels_are_done_as_the_command_does_them(viewer, widget, tmp_path, pip_command):
    write_nd2(tmp_path / "a.nd2", SAMPLES[:1])
    raw = viewer.open("a.nd2", plugin=None)
    assert widget.image.currentText() == "a (2 channels)"
    assert shown_by(widget, "na", "wavelength", "z_step", "frame_interval") == [
        f"{value} (file)" for value in (NA, "{}/{}".format(*EMISSIONS), 2, INTERVAL)
    ]
    widget.fields["microscope"].setCurrentText("widefield")
    fill(widget.fields, iterations=2)
    deconvolve(widget)
    paste_command(widget, pip_command)
    results = viewer.layers[2:]
    expected = tifffile.imread("a-deconvolved.tif")
    for c, (source, result) in enumerate(zip(raw, results, strict=True)):
        assert relative_error(result.data, expected[:, :, c]) < 1e-6
        assert (result.name, result.colormap) == (f"{source.name} deconvolved", source.colormap)
        np.testing.assert_array_equal(result.extent.world, source.extent.world)

    widget.image.setCurrentText(raw[1].name)
    assert shown_by(widget, "wavelength") == [f"{EMISSIONS[1]} (file)"]
    deconvolve(widget)
    assert " --channel 1 " in widget.command.toPlainText()
    paste_command(widget, pip_command)
    assert_same(viewer.layers[-1], f"{raw[1].name}-deconvolved.tif")


def test_layers_are_channels_and_transmitted_light_is_copied(viewer, widget):
    data = stacks(3)
    looks = {"name": ["nuclei", "bright", "actin"], "colormap": ["blue", "gray", "red"]}
    viewer.add_image(data, channel_axis=0, translate=(5, 7, 9), **looks)
    deconvolve(widget, "“microscope”, “NA”, “immersion index”, “emission”, “pixel size”, “z step”")
    widget.fields["microscope"].setCurrentText("widefield/transmitted/widefield")
    fill(widget.fields, wavelength="450//600", crop="1,2,4,4,16,18", **OPTICS)
    deconvolve(widget)
    results = viewer.layers[3:]
    assert [layer.colormap.name for layer in results] == looks["colormap"]
    assert [layer.name for layer in viewer.layers if layer.visible] == [
        "nuclei deconvolved",
        "actin deconvolved",
    ]
    assert results[1].name == "bright copied"
    assert {tuple(layer.translate) for layer in results} == {(6, 9, 13)}
    np.testing.assert_array_equal(results[1].data, data[1, 1:5, 2:18, 4:22])
    options = OPTICS | {"microscope": "widefield", "wavelength": 600, "crop": (1, 2, 4, 4, 16, 18)}
    alone = rldecon.run(data[2], output=True, **options).volumes
    assert relative_error(results[2].data, alone) < 1e-6


@pytest.mark.parametrize("axes", ["CZYX", "ZCYX"])
def test_a_layer_with_a_channel_axis_shares_its_sliders(viewer, widget, axes):
    data = stacks()
    raw = viewer.add_image(np.moveaxis(data, 0, axes.index("C")), colormap="green")
    widget.fields["microscope"].setCurrentText("widefield")
    assert "axes" in first_screen(widget)
    fill(widget.fields, axes=axes, wavelength="450/600", **OPTICS)
    deconvolve(widget)
    result = viewer.layers[-1]
    assert (result.axis_labels, result.colormap) == (tuple(axes), raw.colormap)
    np.testing.assert_array_equal(result.extent.world, raw.extent.world)
    alone = rldecon.run(data[1], output=True, microscope="widefield", wavelength=600, **OPTICS)
    assert relative_error(result.data.take(1, axes.index("C")), alone.volumes) < 1e-6


def test_an_rgb_layer_gives_a_layer_for_each_colour(viewer, widget):
    data = np.moveaxis(stacks(3)[:, 2], 0, -1)
    viewer.add_image(data / data.max(), rgb=True)
    widget.fields["microscope"].setCurrentText("widefield")
    fill(widget.fields, wavelength="600/520/450", **OPTICS)
    deconvolve(widget)
    assert [layer.colormap.name for layer in viewer.layers[1:]] == ["red", "green", "blue"]
    assert viewer.dims.ndim == 2


@pytest.mark.parametrize("levels", [1, 2])
def test_a_light_fields_time_and_its_volumes_depth_have_a_slider_each(
    viewer, widget, tmp_path, levels
):
    frames = np.random.default_rng(0).poisson(50, (9, 24, 32))
    viewer.add_image([frames, frames[:, ::2, ::2]] if levels > 1 else frames, name="recording")
    viewer.dims.set_point(0, 7)
    widget.psf.source.setCurrentText("file")
    widget.psf.file.setText(str(save(tmp_path / "psf.tif", spotted_psf((4, 24, 32)))))
    widget.fields["auto"].setChecked(False)
    fill(widget.fields, iterations=1, pixel_size=1, z_step=3)
    widget.outputs["projections"].setChecked(True)
    for _ in range(2):
        deconvolve(widget)
        assert (viewer.dims.axis_labels[:2], viewer.dims.nsteps[:2]) == (("T", "Z"), (9, 4))
        assert viewer.dims.point[0] == 7
    raw, *_, projections, volumes = viewer.layers
    np.testing.assert_array_equal((raw.data[0] if levels > 1 else raw.data)[:, 0], frames)
    for z in range(4):
        viewer.dims.set_current_step(1, z)
        place = (*viewer.dims.point[:2], 5, 6)
        assert np.rint(raw.world_to_data(place)).tolist() == [7, 0, 5, 6]
        assert volumes.get_value(place, world=True) == volumes.data[7, z, 5, 6]
        assert projections.get_value(place, world=True) == volumes.data[7, :, 5, 6].max()


def test_the_first_screen_has_what_the_image_needs(viewer, widget):
    assert first_screen(widget) == {"image", "psf"}
    always = {"image", "psf", "pixel_size", "iterations"}
    optics = {"microscope", "na", "index", "wavelength"}
    plane = viewer.add_image(np.ones((16, 16)), scale=(0.5, 0.25))
    assert first_screen(widget) == always | optics
    assert shown_by(widget, "pixel_size", "na") == ["0.5,0.25 (layer)", "needed"]
    widget.fields["microscope"].setCurrentText("confocal")
    assert first_screen(widget) == always | optics | {"excitation", "pinhole"}
    viewer.add_image(np.ones((3, 5, 5)), name="psf", scale=(4, 2, 2))
    assert first_screen(widget) == always | {"z_step", "support"}
    assert shown_by(widget, "z_step") == ["4 (PSF)"]
    assert "--microscope" not in widget.command.toPlainText()
    viewer.layers.remove(plane)
    viewer.add_image(np.ones((2, 3, 16, 16)), axis_labels=("time", "z", "y", "x"))
    assert first_screen(widget) == always | {"z_step", "frame_interval", "labels", "show"}


def test_an_error_stands_out_and_names_fields(viewer, widget):
    viewer.add_image(stacks(1)[0], name="cells")
    widget.fields["microscope"].setCurrentText("widefield")
    fill(widget.fields, **OPTICS)
    deconvolve(widget, "“emission”")
    assert "--" not in widget.status.text()
    assert "<image>" not in widget.status.text()
    assert widget.status.styleSheet()
    assert {name for name, label in widget.rows.labels.items() if label.styleSheet()} == {
        "wavelength"
    }
    fill(widget.fields, wavelength=520, tv="much")
    assert "tv" not in first_screen(widget)
    deconvolve(widget, "“tv”: 'much'")
    assert "tv" in first_screen(widget)
    fill(widget.fields, tv="")
    deconvolve(widget)
    assert not any(part.styleSheet() for part in (widget.status, *widget.rows.labels.values()))
