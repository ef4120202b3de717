"""The Fiji plugin, built by its script and driven by macros in ImageJ, on a virtual display."""

import contextlib
import os
import re
import shutil
import subprocess
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from installing import IJ, JNA, ROOT, UTF8, run
from run_scenes import (
    beads,
    blurred_stack,
    light_field_frame,
    relative_error,
    save,
    save_hyperstack,
    skewed_blur,
    spotted_psf,
)

SAME = 1e-6
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
SAMPLE = f'open("{ROOT}/data/psf.tif"); open("{ROOT}/data/frame.tif");'

pytestmark = pytest.mark.skipif(
    not (shutil.which("javac") and shutil.which("Xvfb") and IJ.exists() and JNA.exists()),
    reason="needs a JDK, Xvfb, ImageJ and JNA: scripts/setup fiji",
)


@pytest.fixture(scope="module")
def home(build, tmp_path_factory):
    """ImageJ's folder, with the plugin in it."""
    folder = tmp_path_factory.mktemp("imagej")
    (folder / "tmp").mkdir()
    assert not run(ROOT / "scripts/build-fiji", folder / "plugins").stderr
    operator = ROOT / "tests/install/fiji/Operator.java"
    quick = [f"-J{setting}" for setting in QUICK_START]
    run("javac", *quick, "--release", 8, "-cp", IJ, "-d", folder, operator)
    return folder


@contextlib.contextmanager
def imagej_in(home, *settings, jars=(IJ, JNA), display=""):
    """Gives a function that runs a macro, with no image open, and returns what the user saw."""
    folders = {"user.home": home, "plugins.dir": home, "java.io.tmpdir": home / "tmp"}
    properties = [f"-D{name}={folder}" for name, folder in folders.items()]
    java = [os.environ.get("FIJI_JAVA", "java"), *QUICK_START]
    with subprocess.Popen(
        [*java, *properties, *settings, "-cp", ":".join(map(str, (home, *jars))), "Operator"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        env={**UTF8, "DISPLAY": display},
        cwd=home,
    ) as process:

        def macro(text):
            limit = threading.Timer(60, process.kill)
            limit.start()
            print('close("*");', text.replace("\n", " "), file=process.stdin, flush=True)
            seen = ""
            while (line := process.stdout.readline()) not in ("end\n", ""):
                seen += line
            limit.cancel()
            assert line, f"Java has ended, after: {seen}"
            return seen

        yield macro
    assert process.returncode == 0
    assert not list((home / "tmp").iterdir())


def without_display(home, *settings, jars=(IJ, JNA)):
    plugin = home / "plugins/rldecon_fiji.jar"
    return imagej_in(home, "-Djava.awt.headless=true", *settings, jars=(*jars, plugin))


@pytest.fixture(scope="module")
def library(prefix):
    (file,) = prefix.glob("lib*/**/librldecon_job.so.1")
    return f"-Djna.library.path={file.parent}"


@pytest.fixture(scope="module")
def imagej(home, library):
    screen = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-wr", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = ":" + server.stdout.readline().strip()
            fonts = "-Dawt.useSystemAAFontSettings=on"
            with imagej_in(home, library, fonts, display=display) as macro:
                yield macro
        finally:
            server.terminate()


def after(label, seen):
    found = re.search(f"^{label}: (.*)", seen, re.MULTILINE)
    assert found, seen
    return found[1]


def assert_same_volumes(folder):
    ours, commands = (tifffile.imread(folder / name) for name in ("fiji.tif", "command.tif"))
    assert relative_error(ours, commands) < SAME


def test_the_jar_is_for_java_8(home):
    with zipfile.ZipFile(home / "plugins/rldecon_fiji.jar") as jar:
        assert {jar.read(name)[7] for name in jar.namelist() if name.endswith(".class")} == {52}


def test_the_form_has_every_flag_and_gives_the_commands_volume(imagej, rldecon, tmp_path):
    picture = Path(os.environ.get("RLDECON_SCREENSHOTS", tmp_path), "fiji.png").resolve()
    seen = imagej(
        f"""{SAMPLE} print("fields: " + call("Operator.openForm"));
        print("recorded: " + call("Operator.press", "Deconvolve"));
        run("Duplicate...", "duplicate"); saveAs("tiff", "{tmp_path}/fiji.tif"); close();
        selectImage("psf.tif"); close();
        selectImage("frame-rldecon"); run("Fire"); run("Set... ", "zoom=400");
        setLocation(460, 380); selectImage("frame.tif"); setLocation(160, 380);
        call("Operator.openForm"); call("Operator.photograph", "{picture}");
        return "[" + call("Operator.press", "Cancel") + "] " + nImages;"""
    )
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert after("recorded", seen) == 'run("rldecon", "psf=psf.tif");'
    assert after("returned", seen) == "[] 2"
    flags = re.findall(r"^  (?:-\w, ?)?--([\w-]+)", rldecon("run", "--help").stdout, re.MULTILINE)
    options = {flag.replace("-", "_") for flag in flags} - {"help", "config"} | {"image"}
    assert sorted(after("fields", seen).split()) == sorted(options)
    files = (ROOT / "data/frame.tif", "--psf", ROOT / "data/psf.tif", "-o", "command.tif")
    chosen = re.findall(r"(?m)^chose .*", rldecon.as_typed("run", *files).stderr)
    assert len(chosen) > 1
    assert re.findall(r"(?m)^rldecon: (chose .*)", seen) == chosen
    assert_same_volumes(tmp_path)


def test_a_recorded_macro_repeats_the_run_whatever_the_titles(imagej, rldecon, tmp_path):
    psf = spotted_psf((3, 24, 32))
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "frame.tif", light_field_frame(psf))
    title = r"the \"µ\" [1] \\ x=2"
    prepare = f'open("{tmp_path}/psf.tif"); rename("{title}"); open("{tmp_path}/frame.tif");'
    given = {"psf": title, "auto": "false", "psf_background": "0", "background": "10"}
    fill = "".join(f'call("Operator.fill", "{name}", "{text}");' for name, text in given.items())
    seen = imagej(
        f"""{prepare} call("Operator.openForm"); {fill}
        return call("Operator.press", "Deconvolve");"""
    )
    assert " auto=false " in after("returned", seen)
    imagej(f'{prepare} {after("returned", seen)} saveAs("tiff", "{tmp_path}/fiji.tif");')
    flags = ("--psf-background", 0, "--background", 10)
    rldecon("run", "frame.tif", "--psf", "psf.tif", *flags, "-o", "command.tif")
    assert_same_volumes(tmp_path)


def test_a_psf_that_was_opened_last_is_not_taken_for_the_image(imagej):
    seen = imagej(
        f"""{SAMPLE} selectImage("psf.tif"); call("Operator.openForm");
        return call("Operator.press", "Deconvolve");"""
    )
    assert "image=frame.tif psf=psf.tif" in after("returned", seen)


@pytest.mark.parametrize("opening", ['open("{}");', 'run("TIFF Virtual Stack...", "open=[{}]");'])
def test_a_hyperstack_keeps_its_axes_and_calibration(imagej, rldecon, tmp_path, opening):
    psfs = np.stack([skewed_blur((5, 7, 7), width) for width in (1.0, 1.5)], axis=1)
    stacks = [
        [blurred_stack(beads((6, 20, 24), 2 * t + c), psfs[:, c]) for c in range(2)]
        for t in range(3)
    ]
    save_hyperstack(tmp_path / "cells.tif", np.swapaxes(stacks, 1, 2), "TZCYX")
    save_hyperstack(tmp_path / "psf.tif", psfs, "ZCYX")
    seen = imagej(
        f"""open("{tmp_path}/psf.tif"); {opening.format(tmp_path / "cells.tif")}
        setVoxelSize(250, 125, 800, "nm"); Stack.setFrameInterval(40); Stack.setTUnit("ms");
        n = 5; run("rldecon", "psf=psf.tif no_auto model=volume iterations=&n crop=2,4,16,18");
        title = getTitle(); x = 0; y = 0; toScaled(x, y); saveAs("tiff", "{tmp_path}/fiji.tif");
        getVoxelSize(dx, dy, dz, unit); Stack.getDimensions(w, h, c, z, t);
        return String.join(newArray(title, unit, w, h, c, z, t, dx, dy, dz, x, y,
                                    Stack.getFrameInterval()), " ");"""
    )
    title, unit, *numbers = after("returned", seen).split()
    assert (title, unit) == ("cells-rldecon", "microns")
    assert list(map(float, numbers)) == [18, 16, 2, 6, 3, 0.25, 0.125, 0.8, 1, 0.25, 0.04]
    flags = ("--model", "volume", "-n", 5, "--crop", "2,4,16,18")
    rldecon("run", "cells.tif", "--psf", "psf.tif", *flags, "-o", "command.tif")
    assert_same_volumes(tmp_path)


@pytest.mark.parametrize(
    ("header", "prepare"),
    [
        ({"resolution": (300, 300), "resolutionunit": "inch"}, ""),
        ({"resolution": (236, 236), "resolutionunit": "centimeter"}, ""),
        ({"resolution": (1e5, 1e5), "resolutionunit": "centimeter"}, ""),
        ({}, 'run("Properties...", "unit=um pixel_width=0.1 pixel_height=0.1");'),
        ({}, 'setVoxelSize(2, 2, 5, "pixel");'),
    ],
)
@pytest.mark.parametrize("uncalibrated", ["cells.tif", "psf.tif"])
def test_a_placeholder_is_no_calibration(imagej, rldecon, tmp_path, header, prepare, uncalibrated):
    psf = skewed_blur((5, 7, 7))
    for name, array in (("cells.tif", blurred_stack(beads((6, 20, 24), 0), psf)), ("psf.tif", psf)):
        if name == uncalibrated:
            save(tmp_path / name, array, metadata=None, **header)
        else:
            save_hyperstack(tmp_path / name, array, "ZYX", pixel=0.1, z_step=0.2)
    seen = imagej(
        f"""open("{tmp_path}/psf.tif"); open("{tmp_path}/cells.tif");
        selectImage("{uncalibrated}"); {prepare} selectImage("cells.tif");
        run("rldecon", "psf=psf.tif model=volume iterations=3");
        saveAs("tiff", "{tmp_path}/fiji.tif");"""
    )
    assert not re.search("resampl|dialog", seen)
    flags = ("--model", "volume", "-n", 3, "-o", "command.tif")
    rldecon.as_typed("run", "cells.tif", "--psf", "psf.tif", *flags)
    assert_same_volumes(tmp_path)


def test_a_depth_of_1_counts_if_the_file_states_it(imagej, tmp_path):
    psf = skewed_blur((9, 7, 7))
    save_hyperstack(tmp_path / "psf.tif", psf, "ZYX", pixel=0.1, z_step=0.5)
    stack = blurred_stack(beads((6, 20, 24), 0), psf)
    save_hyperstack(tmp_path / "cells.tif", stack, "ZYX", pixel=0.1, z_step=1.0)
    seen = imagej(
        f"""open("{tmp_path}/cells.tif");
        run("rldecon", "psf=[{tmp_path}/psf.tif] model=volume iterations=1");"""
    )
    assert "from [9, 7, 7] to [5, 7, 7]" in seen


@pytest.mark.parametrize(
    ("prepare", "options", "colours"),
    [
        ("", "wavelength=450/600", "0,255,255,255,255,0"),
        ("", "wavelength=600 channel=1", "255,255,0"),
        ('run("Duplicate...", "duplicate channels=1");', "wavelength=450", "0,255,255"),
    ],
)
def test_the_optics_give_a_result_in_the_images_colours_and_place(
    imagej, prepare, options, colours
):
    seen = imagej(
        f"""newImage("cells", "16-bit composite-mode", 24, 20, 2, 6, 1);
        run("Add...", "value=100 stack"); run("Cyan"); Stack.setChannel(2); run("Yellow");
        {prepare} run("Properties...", "origin=-10,-20,-2"); setVoxelSize(0.1, 0.1, 0.3, "um");
        optics = "microscope=widefield na=1.2 index=1.33 {options}";
        run("rldecon", optics + " no_auto iterations=1 crop=2,4,16,18");
        x = 0; y = 0; z = 0; toScaled(x, y, z); print("corner: " + x + " " + y + " " + z);
        Stack.getDimensions(w, h, channels, d, t); seen = newArray();
        for (c = 1; c <= channels; c++) {{
            Stack.setChannel(c); getLut(r, g, b); seen = Array.concat(seen, r[255], g[255], b[255]);
        }}
        return String.join(seen, ",");"""
    )
    assert after("returned", seen) == colours
    assert after("corner", seen) == "1.4 2.2 0.6"


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_each_type_of_image_is_read_as_its_file_is(imagej, rldecon, tmp_path, dtype):
    psf = spotted_psf((3, 24, 32))
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "frame.tif", np.minimum(light_field_frame(psf), 255).astype(dtype))
    imagej(
        f"""open("{tmp_path}/frame.tif"); run("rldecon", "psf=[{tmp_path}/psf.tif] auto=false");
        saveAs("tiff", "{tmp_path}/fiji.tif");"""
    )
    rldecon("run", "frame.tif", "--psf", "psf.tif", "-o", "command.tif")
    assert_same_volumes(tmp_path)


def test_esc_cancels_within_a_second_and_leaves_nothing(imagej, home):
    seen = imagej(
        f"""{SAMPLE} call("Operator.pressEscapeDuringRun");
        run("rldecon", "psf=psf.tif no_auto iterations=1000 threads=1"); print("went on");"""
    )
    assert float(after("after Esc", seen)) < 1
    assert not re.search("went on|wrote|dialog", seen)
    assert not list((home / "tmp").iterdir())


@pytest.mark.parametrize(
    ("prepare", "options", "cause"),
    [
        ('run("32-bit"); setPixel(7, 5, NaN);', "psf=psf.tif", "frame.tif.*NaN"),
        ('run("RGB Color");', "psf=psf.tif", "frame.tif is an RGB image"),
        ('close("*");', "psf=psf.tif", "No image is open"),
        ("", "psf=missing.tif", "missing.tif: .*[Nn]o such file"),
        ("", "", "no --psf.*--na"),
        ("", "psf=psf.tif auto", "--auto: it is given twice"),
        ("", "psf=psf.tif iterations=many", "--iterations: 'many' is not a whole number"),
        ("", "psf=psf.tif iterations", "iterations needs a value"),
        ("", "psf=psf.tif iteratons=3", "no option 'iteratons'"),
        ("", "psf=[psf.tif", r"cannot be read from 'psf=\[psf.tif'"),
        ("", "psf=psf.tif memory=1K", "memory"),
    ],
)
def test_a_bad_input_gives_a_dialog_and_stops_the_macro(imagej, prepare, options, cause):
    seen = imagej(
        f"""newImage("psf.tif", "ramp", 8, 8, 2); newImage("frame.tif", "ramp", 8, 8, 1);
        {prepare} run("rldecon", "no_auto {options}"); print("went on");"""
    )
    assert re.search(cause, after("dialog", seen))
    assert "went on" not in seen


def test_a_bad_frame_of_a_recording_is_named_and_the_others_are_kept(imagej, tmp_path):
    save(tmp_path / "psf.tif", spotted_psf((3, 24, 32)))
    seen = imagej(
        f"""newImage("movie", "32-bit ramp", 32, 24, 1, 1, 3); setSlice(2); setPixel(1, 1, NaN);
        run("rldecon", "psf=[{tmp_path}/psf.tif] no_auto output=[{tmp_path}/volumes/]");"""
    )
    assert re.search("1 of 3 frames failed.*movie, frame 1.*NaN", after("dialog", seen))
    assert sorted(os.listdir(tmp_path / "volumes")) == ["movie_0000.tif", "movie_0002.tif"]


def test_it_runs_without_a_display_and_beyond_javas_memory(home, library, rldecon, tmp_path):
    frame = tifffile.imread(ROOT / "data/frame.tif")
    save(tmp_path / "movie.tif", np.stack([frame + t for t in range(8)]))
    with without_display(home, library, "-Xmx32m") as imagej:
        seen = imagej(
            f"""open("{tmp_path}/movie.tif");
            run("rldecon", "psf=[{ROOT}/data/psf.tif] no_auto iterations=2");
            print("virtual: " + is("Virtual Stack")); saveAs("tiff", "{tmp_path}/fiji.tif");
            run("rldecon", "psf=missing.tif"); print("went on");"""
        )
    assert after("virtual", seen) == "1"
    assert "missing.tif" in seen
    assert "went on" not in seen
    rldecon("run", "movie.tif", "--psf", ROOT / "data/psf.tif", "-n", 2, "-o", "command.tif")
    assert_same_volumes(tmp_path)


@pytest.mark.parametrize(
    ("jars", "advice"), [((IJ, JNA), "rldecon fiji"), ((IJ,), "put jna.jar in")]
)
def test_it_says_how_to_get_what_is_missing(home, jars, advice):
    if "librldecon_job" in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("the library is installed on this machine")
    with without_display(home, jars=jars) as imagej:
        assert advice in imagej('run("rldecon", "auto");')
