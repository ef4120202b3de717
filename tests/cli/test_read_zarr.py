"""What zarr-python writes is read bit for bit, and a bad store is refused by name."""

import json
import shutil

import numcodecs
import numpy as np
import pytest
import zarr
from run_scenes import beads, blurred_stack, save, skewed_blur
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
)

SHAPE = (5, 21, 18)
SAMPLES = np.random.default_rng(0).integers(1, 120, SHAPE)
V2 = {"zarr_format": 2}
SLASHES = {"chunk_key_encoding": {"name": "v2", "separator": "/"}}
INDEX_FIRST = ShardingCodec(chunk_shape=(1, 4, 7), index_location="start")
LAYOUTS = {
    "v3": {},
    "v3 sharded": {"shards": (4, 16, 14)},
    "v3 index first": {"serializer": INDEX_FIRST, "compressors": None},
    "v3 bare": {"compressors": None, "chunk_key_encoding": {"name": "default", "separator": "."}},
    "v3 blosc": {"compressors": [BloscCodec(shuffle="bitshuffle"), Crc32cCodec()], **SLASHES},
    "v3 gzip": {"compressors": GzipCodec(), "serializer": BytesCodec(endian="big")},
    "v3 transposed": {"filters": TransposeCodec(order=(1, 2, 0)), "shards": (2, 16, 7)},
    "v2": V2,
    "v2 zstd": {**V2, "compressors": numcodecs.Zstd()},
    "v2 bioformats2raw": {**V2, **SLASHES, "compressors": numcodecs.Blosc("lz4"), "dtype": ">u2"},
    "v2 zlib in Fortran order": {**V2, "compressors": numcodecs.Zlib(), "order": "F"},
    "v2 bare": {**V2, "compressors": None},
}


def write_array(path, samples=SAMPLES, **options):
    options = {"dtype": "uint16", "chunks": (2, 8, 7), **options}
    array = zarr.create_array(path, shape=samples.shape, **options)
    array[:] = samples
    return array


def write_image(path, samples, version, **options):
    """T, C, Z, Y, X and one coarser level, with voxels of 2 x 0.5 x 0.25 um every 40 ms."""
    units = ["millisecond", None, "micrometer", "nanometer", "nanometer"]
    axes = [
        {"name": name, "type": kind} | ({"unit": unit} if unit else {})
        for name, kind, unit in zip(
            "tczyx", ["time", "channel"] + 3 * ["space"], units, strict=True
        )
    ]
    zarr_format = 3 if version == "0.5" else 2
    datasets = []
    for name, step in (("full", 1), ("half", 2)):
        level = samples[..., ::step, ::step]
        write_array(path / name, level, chunks=(1, 1, 2, 8, 7), zarr_format=zarr_format, **options)
        scale = {"type": "scale", "scale": [1, 1, 2, 500 * step, 250 * step]}
        datasets.append({"path": name, "coordinateTransformations": [scale]})
    common = [{"type": "scale", "scale": [40, 1, 1, 1, 1]}]
    pyramid = {"axes": axes, "datasets": datasets, "coordinateTransformations": common}
    if version == "0.5":
        attributes = {"ome": {"version": version, "multiscales": [pyramid]}}
    else:
        attributes = {"multiscales": [{"version": version, **pyramid}]}
    zarr.open_group(path, mode="a", zarr_format=zarr_format).attrs.update(attributes)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture
def read(rldecon, tmp_path):
    """The samples that a run sees: without iterations, its start is its result."""

    def samples_of(name, shape=SHAPE):
        np.save(tmp_path / "ones.npy", np.ones(shape, np.float32))
        np.save(tmp_path / "point.npy", np.ones((1, 1, 1), np.float32))
        flags = ("--model", "volume", "-n", 0, "--init", name, "-o", "seen.npy", "--overwrite")
        rldecon("run", "ones.npy", "--psf", "point.npy", *flags)
        return np.load(tmp_path / "seen.npy")

    return samples_of


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_bit_for_bit(read, tmp_path, layout):
    write_array(tmp_path / "a.zarr", **LAYOUTS[layout])
    assert np.array_equal(read("a.zarr"), SAMPLES)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32", "float64"])
def test_every_type_is_read_bit_for_bit(rldecon, read, tmp_path, dtype, zarr_format):
    samples = (SAMPLES * 0.93).astype(dtype)
    write_array(tmp_path / "a", samples, dtype=dtype, zarr_format=zarr_format)
    assert rldecon.json("info", "a/")["dtype"] == dtype
    assert np.array_equal(read("a"), samples.astype(np.float32))


@pytest.mark.parametrize("layout", ["v2", "v3", "v3 sharded"])
def test_chunks_that_are_not_stored_hold_the_fill_value(rldecon, read, tmp_path, layout):
    samples = SAMPLES.copy()
    samples[:2, :8] = samples[4:] = 7
    write_array(tmp_path / "a.zarr", samples, fill_value=7, **LAYOUTS[layout])
    assert np.array_equal(read("a.zarr"), samples)
    assert "not stored" in rldecon("info", "a.zarr").stderr


def test_named_axes_are_followed_and_nan_in_attributes_is_no_obstacle(rldecon, read, tmp_path):
    attributes = {"_ARRAY_DIMENSIONS": ["y", "x", "z"], "_FillValue": np.nan, "a": 'NaN "\\'}
    write_array(tmp_path / "a.zarr/stack", SAMPLES.transpose(1, 2, 0), attributes=attributes, **V2)
    zarr.open_group(tmp_path / "a.zarr", mode="a", **V2).create_array("z", data=np.arange(5))
    assert np.array_equal(read("a.zarr"), SAMPLES)
    write_array(tmp_path / "b.zarr", dimension_names=["time", None, None])
    assert rldecon.json("info", "b.zarr")["axes"] == "TYX"


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_has_axes_and_scales_at_every_level(rldecon, tmp_path, version):
    write_image(tmp_path / "a.ome.zarr", np.stack([SAMPLES, SAMPLES + 1])[:, None], version)
    for name, step in (("a.ome.zarr", 1), ("a.ome.zarr/full", 1), ("a.ome.zarr/half/", 2)):
        info = rldecon.json("info", name)
        assert (info["format"], info["axes"], info["notes"]) == ("ome-zarr", "TZYX", [])
        assert info["pixel_size_um"] == {"z": 2, "y": 0.5 * step, "x": 0.25 * step}
        assert info["frame_interval_s"] == 0.04
        assert info["mean"] == pytest.approx(SAMPLES[:, ::step, ::step].mean() + 0.5)


def test_of_several_images_only_a_converted_files_first_is_taken(rldecon, read, tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", **V2)
    for series in (0, 1):
        samples = SAMPLES[None, None] + series
        write_image(tmp_path / f"a.zarr/{series}", samples, "0.4", dtype=">u2", **SLASHES)
    group.create_group("OME")
    assert "name one, as in a.zarr/0" in rldecon("info", "a.zarr", status=2).stderr
    group.attrs["bioformats2raw.layout"] = 3
    assert "reading the first" in rldecon("info", "a.zarr").stderr
    assert np.array_equal(read("a.zarr"), SAMPLES)
    assert np.array_equal(read("a.zarr/1"), SAMPLES + 1)


def test_a_folders_stores_are_its_frames_unless_it_has_other_images(rldecon, tmp_path):
    for name in ("t10.zarr", "t2.zarr"):
        write_array(tmp_path / "raw" / name)
    assert rldecon.json("info", "raw")["shape"] == [2, *SHAPE]
    save(tmp_path / "raw/a.tif", SAMPLES[0].astype(np.uint8))
    assert rldecon.json("info", "raw")["shape"] == list(SHAPE[1:])


def test_the_parts_of_a_store_name_their_outputs(rldecon, tmp_path):
    plate = zarr.open_group(tmp_path / "plate.ome.zarr", mode="w")
    wells = [
        f"plate.ome.zarr/{plate.create_array(f'B/{i}/0', data=SAMPLES[0]).path}" for i in (1, 2)
    ]
    np.save(tmp_path / "point.npy", np.ones((1, 1), np.float32))
    rldecon("run", *wells, "--psf", "point.npy", "-n", 0, "-o", "out/")
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["plate_B_1_0.ome.zarr", "plate_B_2_0.ome.zarr"]


def test_only_the_threads_asked_for_decode_chunks(rldecon, tmp_path):
    """Each holds a chunk as stored and as decoded, which a plan's memory counts."""
    np.save(tmp_path / "a.npy", SAMPLES)
    array = write_array(tmp_path / "a.zarr", chunks=(1, 500, 500))

    def reader_bytes(threads):
        flags = ("--psf", "a.npy", "-o", "b.npy", "--dry-run", "--threads", threads)
        plans = [rldecon.json("run", name, *flags)["host_bytes"] for name in ("a.zarr", "a.npy")]
        return (plans[0] - plans[1]) / (2 * np.prod(array.chunks) * array.dtype.itemsize)

    assert [int(reader_bytes(threads)) for threads in (1, 3)] == [1, 3]


def test_a_stack_in_tiles_gives_what_a_tiff_does(rldecon, tmp_path):
    psf = skewed_blur((5, 7, 7))
    stack = blurred_stack(beads((24, 160, 150)), psf)
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "a.tif", stack)
    write_array(tmp_path / "a.zarr", stack, chunks=(10, 64, 64), shards=(20, 128, 64))
    flags = ("--psf", "psf.tif", "--model", "volume", "-n", 2, "--threads", 1)
    needed = rldecon.json("run", "a.tif", *flags, "-o", "b.npy", "--dry-run")["host_bytes"]
    for name, output in (("a.zarr", "b.zarr"), ("a.tif", "c.npy")):
        limit = ("--memory", needed - 8_000_000) if name == "a.zarr" else ()
        report = rldecon.json("run", name, *flags, "-o", output, *limit)
        assert (report["plans"][0]["tiles"] > 1) == bool(limit)
    tiled, whole = zarr.open(tmp_path / "b.zarr/0")[:], np.load(tmp_path / "c.npy")
    assert np.linalg.norm(tiled - whole) < 1e-3 * np.linalg.norm(whole)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: b"", lambda data: data[::-1]]
)
@pytest.mark.parametrize(
    ("layout", "key"),
    [
        ("v3", "c/1/0/2"),
        ("v3 sharded", "c/1/0/1"),
        ("v3 gzip", "c/1/0/2"),
        ("v3 blosc", "1/0/2"),
        ("v2 bioformats2raw", "1/0/2"),
    ],
)
def test_a_damaged_chunk_is_named(rldecon, tmp_path, layout, key, damage):
    write_array(tmp_path / "a.zarr", **LAYOUTS[layout])
    chunk = tmp_path / "a.zarr" / key
    chunk.write_bytes(damage(chunk.read_bytes()))
    assert f"'{key}' is truncated or damaged" in rldecon("info", "a.zarr", status=2).stderr


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"codecs": [{"name": "bytes"}, {"name": "jpeg9"}]}, "the codec 'jpeg9'"),
        ({"data_type": "complex64"}, "'complex64'"),
        ({"chunk_grid": {"name": "rectilinear"}}, "'rectilinear'"),
        ({"chunk_key_encoding": {"name": "v2", "configuration": {"separator": "/../"}}}, "'/../'"),
        ({"shape": [5, 2**40, 18]}, "over the limit"),
        ({"shape": [5, 1e300, 18]}, "the shape"),
        ({"shape": [21, 18]}, "do not fit"),
        ({"codecs": 3}, "metadata are damaged"),
        (
            {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2**30] * 3}}},
            "limits",
        ),
    ],
)
def test_what_cannot_be_read_is_named(rldecon, tmp_path, change, named):
    write_array(tmp_path / "a.zarr")
    edit_json(tmp_path / "a.zarr/zarr.json", lambda array: array.update(change))
    assert named in rldecon("info", "a.zarr", status=2).stderr


def test_a_url_is_refused_as_one(rldecon):
    assert "only local" in rldecon("info", "file://a.zarr", status=2).stderr


def test_an_unknown_filter_of_v2_is_named(rldecon, tmp_path):
    write_array(tmp_path / "a.zarr", filters=[numcodecs.Delta("u2")], **V2)
    assert "the codec 'delta'" in rldecon("info", "a.zarr", status=2).stderr


@pytest.mark.parametrize(
    "way", ["..", "/", "full", "full/zarr.json", "full/c/0", "full/c/0/0/0/0/0"]
)
def test_a_store_cannot_lead_outside_itself(rldecon, tmp_path, way):
    store, other = tmp_path / "a.zarr", tmp_path / "other.zarr"
    write_image(store, SAMPLES[None, None], "0.5")
    shutil.copytree(store, other)
    if way in ("..", "/"):
        path = "../other.zarr/full" if way == ".." else str(other / "full")
        metadata = store / "zarr.json"
        metadata.write_text(metadata.read_text().replace('"full"', json.dumps(path)))
    else:
        (store / way).rename(tmp_path / "moved")
        (store / way).symlink_to(other / way)
    assert "outside the store" in rldecon("info", "a.zarr", status=2).stderr


def write_pyramid(path, pyramid, version="0.5"):
    write_array(path / pyramid["datasets"][0]["path"])
    zarr.open_group(path, mode="a").attrs["ome"] = {"version": version, "multiscales": [pyramid]}


def space(unit):
    return [{"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name in "zyx"]


@pytest.mark.parametrize("version", ["0.6", "0.6rc0", "0.6.dev2"])
@pytest.mark.parametrize(
    ("shared", "factor"),
    [({"type": "scale", "scale": [2, 2, 2]}, 2), ({"type": "rotation", "path": "turn"}, 1)],
)
def test_version_0_6_is_read_in_its_own_coordinates(rldecon, tmp_path, version, shared, factor):
    def named(name):
        return name if "dev" in version else {"name": name}

    steps = [
        {"type": "scale", "scale": [400, 100, 50]},
        {"type": "translation", "translation": [1, 2, 3]},
    ]
    own = {"type": "sequence", "transformations": steps, "output": named("own")}
    units = {"atlas": "millimeter", "own": "nanometer", "stage": "nanometer"}
    pyramid = {
        "coordinateSystems": [{"name": name, "axes": space(unit)} for name, unit in units.items()],
        "datasets": [{"path": "s0", "coordinateTransformations": [own]}],
        "coordinateTransformations": [shared | {"input": named("own"), "output": named("stage")}],
    }
    write_pyramid(tmp_path / "a.zarr", pyramid, version)
    sizes = rldecon.json("info", "a.zarr")["pixel_size_um"]
    assert [sizes[axis] / factor for axis in "zyx"] == pytest.approx([0.4, 0.1, 0.05])


def test_an_unknown_version_is_refused_by_its_number(rldecon, tmp_path):
    write_pyramid(tmp_path / "a.zarr", {"datasets": [{"path": "0"}]}, "0.10")
    assert "OME-Zarr '0.10'" in rldecon("info", "a.zarr", status=2).stderr
    (tmp_path / "a.zarr/zarr.json").write_text('{"zarr_format": 4}')
    assert "Zarr's version '4'" in rldecon("info", "a.zarr", status=2).stderr


@pytest.mark.parametrize(("unit", "size"), [("micrometer", 0.25), (None, None)])
def test_a_level_two_folders_down_has_its_size_if_that_has_a_unit(rldecon, tmp_path, unit, size):
    steps = [{"type": "scale", "scale": [1, 1, 0.25]}]
    datasets = [{"path": "scale0/image", "coordinateTransformations": steps}]
    write_pyramid(tmp_path / "a.zarr", {"axes": space(unit), "datasets": datasets})
    zarr.open_group(tmp_path / "a.zarr/scale0", mode="a")
    for name in "a.zarr", "a.zarr/scale0", "a.zarr/scale0/image", "a.zarr:scale0/image":
        info = rldecon.json("info", name)
        assert (info["axes"], info["pixel_size_um"]["x"]) == ("ZYX", size)


def test_chunks_in_folders_are_found_though_v2_does_not_say_so(read, tmp_path):
    write_array(tmp_path / "a.zarr", **V2, **SLASHES)
    edit_json(tmp_path / "a.zarr/.zarray", lambda array: array.pop("dimension_separator"))
    assert np.array_equal(read("a.zarr"), SAMPLES)


def test_every_field_of_a_plate_is_done_for_a_folder(rldecon, tmp_path):
    plate = zarr.open_group(tmp_path / "plate.zarr", mode="w")
    plate.attrs["ome"] = {"version": "0.5", "plate": {}}
    for well in (1, 2):
        plate.create_group(f"B/{well}")
        write_image(tmp_path / f"plate.zarr/B/{well}/0", well * SAMPLES[None, None], "0.5")
    np.save(tmp_path / "point.npy", np.ones((1, 1, 1), np.float32))
    rldecon("run", "plate.zarr", "--psf", "point.npy", "--model", "volume", "-n", 1, "-o", "out/")
    for well, path in zip((1, 2), sorted((tmp_path / "out").iterdir()), strict=True):
        np.testing.assert_allclose(zarr.open(path / "0")[:], well * SAMPLES, rtol=1e-3)


def test_a_zipped_store_is_to_be_unzipped(rldecon, tmp_path):
    write_array(tmp_path / "a.zarr")
    shutil.move(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a.zarr"), tmp_path / "a.ozx")
    assert "unzip it" in rldecon("info", "a.ozx", status=2).stderr
