"""What users stored with the second release opens whole, resumes and merges."""

import os
import tarfile
import time

import numpy as np
import pytest
import second_runs as runs
import tifffile
from run_scenes import save_hyperstack
from sink_checks import contents, read

import rldecon

pytestmark = pytest.mark.filterwarnings("ignore::rldecon.InputWarning")
OUTPUTS = runs.outputs(*"1234").keys()


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Unpacks the inputs and these folders, and enters the first."""

    def enter(*folders):
        with tarfile.open(runs.ARCHIVE) as archive:
            wanted = [m for m in archive if m.isfile() and m.name.count("/") == 1]
            wanted += [m for m in archive if set(m.name.split("/")[1:2]) & set(folders)]
            archive.extractall(tmp_path, wanted)
        monkeypatch.chdir(tmp_path / folders[0])
        return [tmp_path / folder for folder in folders]

    return enter


def samples(folder, options):
    def of(path):
        is_folder = path.name == "v"
        return (
            np.stack([read(file) for file in sorted(path.glob("m*"))]) if is_folder else read(path)
        )

    return {name: of(folder / options[name]) for name in OUTPUTS & options.keys()}


def assert_same(folder, finished, options):
    for name, expected in samples(finished, options).items():
        found = samples(folder, options)[name]
        assert found.shape == expected.shape
        # Another instruction set rounds otherwise, which may tip a uint16 sample.
        tolerance = 1 if expected.dtype == np.uint16 else 1e-5 * expected.max()
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=name)


def spoil_frame(tmp_path, frame):
    for name, axes in (("movie.tif", "TYX"), ("channels.tif", "TCYX")):
        movie = tifffile.imread(tmp_path / name)
        movie[frame] += 1
        save_hyperstack(tmp_path / name, movie, axes)


@pytest.mark.parametrize("state", runs.STATES)
@pytest.mark.parametrize("name", runs.RUNS)
def test_a_run_resumes_with_the_same_command(enter, tmp_path, name, state):
    options = runs.RUNS[name]
    (finished,) = enter(f"{name}-finished")
    finished = finished.rename(tmp_path / "expected")
    (folder,) = enter(f"{name}-{state}")
    if (name, state) == ("chosen", "gap"):
        # It chose without the bad frame, and those choices hold.
        earlier = samples(folder, options)["output"]
        rldecon.run(**options, resume=True)
        changed = (samples(folder, options)["output"] != earlier).any(axis=(1, 2, 3))
        assert list(np.flatnonzero(changed)) == [runs.BAD_FRAME]
        return
    counts = rldecon.run(**options, resume=True).report["counts"]
    if name == "padded-folder":
        # These files do not tell which of the two releases wrote them, and the first's were wrong.
        assert counts["skipped"] == 0
    elif state in ("finished", "gap"):
        assert counts["done"] == (state == "gap")
    else:
        assert 0 < counts["skipped"] < runs.FRAMES
    assert_same(folder, finished, options)
    assert contents(folder).keys() - {"r.json"} == contents(finished).keys() - {"r.json"}
    assert rldecon.run(**options, resume=True).report["counts"]["done"] == 0


@pytest.mark.parametrize("state", ["killed", "gap"])
@pytest.mark.parametrize("name", ["store", "folder", "channels"])
def test_it_resumes_though_records_now_have_channels_and_a_position(
    enter, tmp_path, command, name, state
):
    """That release passed over these, so it left the same files for an input that has them."""
    options = runs.RUNS[name]
    folder, finished = enter(f"{name}-{state}", f"{name}-finished")
    movie = tifffile.imread(options["image"])
    names = ["GFP", "mCherry"][: 2 if name == "channels" else 1]
    planes = runs.FRAMES * len(names)
    stated = {"axes": "TCYX" if name == "channels" else "TYX", "Channel": {"Name": names}}
    stated["Plane"] = {"PositionX": [12.5] * planes, "PositionXUnit": ["µm"] * planes}
    tifffile.imwrite(options["image"], movie, ome=True, metadata=stated)
    assert rldecon.run(**options, resume=True).report["counts"]["skipped"] > 0
    assert_same(folder, finished, options)
    info = command.json("info", folder / options["projections"])
    assert [channel["name"] for channel in info["channels"]] == names
    assert info["position_um"]["x"] == 12.5
    summary = command.json("info", folder / options["summary"])
    assert summary["channels"][0]["name"] == "GFP mean"


@pytest.mark.parametrize("name", ["store", "channels", "padded"])
def test_a_changed_frame_is_refused_or_else_pointed_out(enter, tmp_path, name):
    options = runs.RUNS[name]
    (folder,) = enter(f"{name}-finished")
    before = contents(folder)
    # Frame 3 is one of those that it took no hash of.
    spoil_frame(tmp_path, 3)
    os.utime(options["image"], (max(time.time(), folder.stat().st_mtime) + 60,) * 2)
    with pytest.warns(rldecon.InputWarning, match="is newer than its result"):
        rldecon.run(**options, resume=True, dry_run=True)
    spoil_frame(tmp_path, 4)
    with pytest.raises(rldecon.InputError, match=r"other data than .*frame 4"):
        rldecon.run(**options, resume=True)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["store", "channels", "padded"])
def test_once_resumed_it_knows_every_frame(enter, tmp_path, name):
    enter(f"{name}-killed")
    rldecon.run(**runs.RUNS[name], resume=True)
    spoil_frame(tmp_path, 3)
    with pytest.raises(rldecon.InputError, match=r"other data than .*frame 3"):
        rldecon.run(**runs.RUNS[name], resume=True)


@pytest.mark.parametrize("redone", [False, True])
@pytest.mark.parametrize("name", runs.SHARDED)
def test_its_shards_merge_also_with_todays(enter, name, redone):
    options = runs.RUNS[name]
    folder, finished = enter(f"{name}-shards", f"{name}-finished")
    shards = [runs.shard_of(options, index) for index in range(2)]
    if redone:
        for file in folder.glob("1-*"):
            file.rename(file.with_name(f"old-{file.name}"))
        # A shard with no files of its own left is a new run, which takes the upgrade step.
        rldecon.run(**shards[1], resume=True, auto=False)
    for output in OUTPUTS:
        if shards[0][output] != options[output]:
            rldecon.merge([shard[output] for shard in shards], options[output])
    assert_same(folder, finished, options)
    assert b"../" not in (folder / options["traces"]).read_bytes()
