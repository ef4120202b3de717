"""Spectrum files, and the cache made of them."""

import os
import resource

import h5py
import numpy as np
import pytest
import tifffile
import xxhash
from run_scenes import relative_error

# A stored spectrum and the engine's own differ by one float32 transform's rounding.
TOLERANCE = 1e-5


@pytest.fixture
def deconvolve(rldecon, tmp_path):
    """Runs frame.tif, and returns the volume and the messages."""

    def run(psf, *flags, **options):
        command = ("run", "frame.tif", "--psf", psf, "-o", "out.tif", "--overwrite", "-n", 8)
        messages = rldecon(*command, *flags, **options).stderr
        return tifffile.imread(tmp_path / "out.tif"), messages

    return run


@pytest.fixture
def sample(rldecon):
    rldecon("simulate", "-o", ".", "--shape", "4,48,60", "--raw-psf")


def overwrite_4k(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(np.random.default_rng(offset).bytes(min(4096, path.stat().st_size - offset)))


@pytest.mark.parametrize("shape", ["4,48,60", "2,61,97"])
@pytest.mark.parametrize("convention", ["centered", "tf"])
def test_the_file_holds_numpys_rfft2(rldecon, tmp_path, shape, convention):
    rldecon("simulate", "-o", ".", "--shape", shape)
    rldecon("spectrum", "psf.tif", "-o", "psf.h5", "--convention", convention)
    psf = tifffile.imread(tmp_path / "psf.tif").astype(float)
    if convention == "centered":
        psf = np.fft.ifftshift(psf, axes=(1, 2))
    with h5py.File(tmp_path / "psf.h5") as file:
        assert file["spectrum"].dtype == np.complex64
        assert list(file.attrs["grid"]) == [1, *psf.shape[1:]]
        assert relative_error(file["spectrum"][:].view("f4"), np.fft.rfft2(psf).view("f8")) < 1e-6


@pytest.mark.parametrize("threads", [1, 2])
def test_a_large_psf_has_the_same_hash_on_any_threads(rldecon, tmp_path, deconvolve, threads):
    rldecon("simulate", "-o", ".", "--shape", "5,512,512")
    deconvolve("psf.tif", "--cache", "cache", "--threads", threads)
    psf = tifffile.imread(tmp_path / "psf.tif")
    planes = "".join(xxhash.xxh3_128_hexdigest(plane.tobytes()) for plane in psf)
    (cached,) = (tmp_path / "cache").glob("*.h5")
    with h5py.File(cached) as file:
        found = file.attrs["psf_hash"].decode()
    assert found == xxhash.xxh3_128_hexdigest(f"[5, 512, 512]{planes}".encode())


def test_the_checksums_are_as_documented(rldecon, tmp_path, sample):
    rldecon("spectrum", "psf.tif", "-o", "psf.h5", "--planes", "1,3")
    psf = tifffile.imread(tmp_path / "psf.tif")
    planes = "".join(xxhash.xxh3_128_hexdigest(plane.tobytes()) for plane in psf)
    with h5py.File(tmp_path / "psf.h5") as file:
        attrs = file.attrs
        assert (attrs["format"], attrs["format_version"]) == (b"rldecon-spectrum", 1)
        assert attrs["psf_hash"].decode() == xxhash.xxh3_128_hexdigest(
            f"[4, 48, 60]{planes}".encode()
        )
        assert list(file["checksums"]) == [
            xxhash.xxh3_64_intdigest(kernel.tobytes()) for kernel in file["spectrum"]
        ]
        texts = "convention model normalize psf_background psf_hash psf_origin rldecon_version"
        header = [attrs[key] + b"\0" for key in [*texts.split(), "warnings"]]
        header += [attrs[key].tobytes() for key in ("grid", "origin", "psf_shape", "voxel_size_um")]
        header += [file[key][:].tobytes() for key in ("checksums", "kernel_sums", "planes")]
        assert attrs["header_checksum"].decode() == xxhash.xxh3_128_hexdigest(b"".join(header))


@pytest.mark.parametrize(
    ("scene", "psf", "flags"),
    [
        ("--shape 4,48,60", "psf.tif", ""),
        ("--shape 3,61,97", "psf.tif", "--convention tf"),
        ("--shape 3,48,60", "psf.tif", "--convention flfm"),
        ("--shape 3,48,60", "raw-psf.tif", "--normalize stack"),
        ("--shape 3,48,60 --psf-shape 3,21,30", "psf.tif", "--psf-origin 9,16"),
        ("--shape 3,47,60 --psf-shape 3,21,30", "psf.tif", "--boundary wrap"),
        ("--shape 4,96,96", "raw-psf.tif", "--psf-background auto --psf-origin auto --planes 3,1"),
        ("--shape 4,96,96", "raw-psf.tif", "--psf-background 100.3"),
        ("--shape 9,20,26 --psf-shape 5,9,8 --model volume", "psf.tif", "--model volume"),
        ("--shape 11,13,26 --model volume", "psf.tif", "--model volume"),
    ],
)
def test_a_file_and_the_cache_give_the_psfs_result(rldecon, deconvolve, scene, psf, flags):
    flags = flags.split()
    rldecon("simulate", "-o", ".", "--raw-psf", *scene.split())
    rldecon("spectrum", psf, "-o", "psf.h5", "--like", "frame.tif", *flags)
    expected, _ = deconvolve(psf, *flags)
    assert relative_error(deconvolve("psf.h5", *flags)[0], expected) < TOLERANCE
    if "--boundary" not in flags:  # which belongs to the run, not to the file
        assert relative_error(deconvolve("psf.h5")[0], expected) < TOLERANCE
    for _ in ("miss", "hit"):
        assert relative_error(deconvolve(psf, "--cache", "cache", *flags)[0], expected) < TOLERANCE


@pytest.mark.parametrize("scene", ["--shape 3,61,97", "--shape 3,80,90 --psf-shape 3,41,30"])
def test_a_file_serves_a_frame_that_needs_another_grid(rldecon, deconvolve, scene):
    rldecon("simulate", "-o", ".", *scene.split())
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    assert relative_error(deconvolve("psf.h5")[0], deconvolve("psf.tif")[0]) < TOLERANCE


@pytest.mark.parametrize(
    ("flag", "given", "stored"),
    [("--convention", "tf", "centered"), ("--normalize", "stack", "plane")],
)
def test_a_contradiction_names_both_values(rldecon, sample, flag, given, stored):
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    error = rldecon("run", "frame.tif", "--psf", "psf.h5", "-o", "o.tif", flag, given, status=2)
    assert all(word in error.stderr for word in ("psf.h5", given, stored))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["spectrum"].__setitem__((2, 5, 5), 1), "kernel 2"),
        (lambda file: file["kernel_sums"].__setitem__(0, 2), "header"),
        (lambda file: file.attrs.__setitem__("convention", "tf"), "header"),
        (lambda file: file.attrs.__setitem__("format_version", 2), "version"),
    ],
)
def test_a_changed_file_is_refused(rldecon, tmp_path, sample, change, message):
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    with h5py.File(tmp_path / "psf.h5", "r+") as file:
        change(file)
    error = rldecon("run", "frame.tif", "--psf", "psf.h5", "-o", "o.tif", status=2).stderr
    assert "psf.h5" in error
    assert message in error
    assert not (tmp_path / "o.tif").exists()


def test_damage_anywhere_in_a_file_is_refused_or_harmless(rldecon, deconvolve, tmp_path, sample):
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    expected, _ = deconvolve("psf.h5")
    path = tmp_path / "psf.h5"
    whole = path.read_bytes()
    for offset in range(0, len(whole), 2000):
        path.write_bytes(whole)
        overwrite_4k(path, offset)
        command = ("run", "frame.tif", "--psf", "psf.h5", "-o", "o.tif", "--overwrite", "-n", 8)
        status = rldecon(*command, status=None).returncode
        assert status in (0, 2)
        assert status == 2 or np.array_equal(tifffile.imread(tmp_path / "o.tif"), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["psf.tif", "-o", "psf.h5"], "--overwrite"),
        (["psf.tif", "-o", "out.tif"], ".h5"),
        (["psf.h5", "-o", "out.h5"], "already"),
        (["psf.tif", "-o", "out.h5", "--boundary", "pad"], "--like"),
        (["plain.h5", "-o", "plain.h5", "--overwrite"], "also an input"),
        (["absent.tif", "-o", "out.h5"], "absent.tif"),
    ],
)
def test_a_bad_request_changes_nothing(rldecon, tmp_path, sample, arguments, message):
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["psf"] = tifffile.imread(tmp_path / "psf.tif")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in rldecon("spectrum", *arguments, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_cache_goes_by_content_and_options(deconvolve, tmp_path, sample):
    psf, cache = tmp_path / "psf.tif", tmp_path / "cache"
    planes = tifffile.imread(psf)
    tifffile.imwrite(psf, planes, photometric="minisblack")
    deconvolve(psf, "--cache", cache)
    (entry,) = cache.iterdir()
    written = entry.stat()

    np.save(tmp_path / "same.npy", planes)
    deconvolve("same.npy", "--cache", cache)
    assert list(cache.iterdir()) == [entry]
    assert (entry.stat().st_ino, entry.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)

    old = psf.stat()
    tifffile.imwrite(psf, np.roll(planes, 3, axis=2), photometric="minisblack")
    os.utime(psf, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert psf.stat().st_size == old.st_size
    for flags in ([], ["--convention", "tf"], ["--planes", "1:3"], ["--psf-origin", "20,31"]):
        cached, _ = deconvolve(psf, "--cache", cache, *flags)
        assert relative_error(cached, deconvolve(psf, *flags)[0]) < TOLERANCE
    assert len(list(cache.iterdir())) == 5


def test_a_damaged_entry_is_reported_and_rebuilt(deconvolve, tmp_path, sample):
    expected, _ = deconvolve("psf.tif")
    deconvolve("psf.tif", "--cache", "cache", "--convention", "tf")
    (other,) = (tmp_path / "cache").iterdir()
    deconvolve("psf.tif", "--cache", "cache")
    (entry,) = set((tmp_path / "cache").iterdir()) - {other}
    size = entry.stat().st_size
    damages = [lambda at=at: overwrite_4k(entry, at) for at in range(0, size, 4096)]
    damages += [lambda: os.truncate(entry, size // 2), lambda: entry.write_bytes(b"")]
    damages += [lambda: entry.write_bytes(other.read_bytes())]
    for damage in damages:
        damage()
        volume, messages = deconvolve("psf.tif", "--cache", "cache")
        assert "damaged" in messages
        assert relative_error(volume, expected) < TOLERANCE
    assert "damaged" not in deconvolve("psf.tif", "--cache", "cache")[1]


def test_a_folder_that_cannot_be_written_is_only_a_warning(deconvolve, tmp_path, sample):
    expected, _ = deconvolve("psf.tif", "--crop", "0,0,8,8")

    def leave_no_room():  # for the entry, though enough for the cropped volume
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    # Root may write to any folder, so a file in the way stands in for a read-only one.
    for folder, options in (("frame.tif/cache", {}), ("full", {"preexec_fn": leave_no_room})):
        volume, messages = deconvolve("psf.tif", "--crop", "0,0,8,8", "--cache", folder, **options)
        assert "not cached" in messages
        assert relative_error(volume, expected) < TOLERANCE
    assert not list((tmp_path / "full").iterdir())


def test_processes_share_a_cache(rldecon, deconvolve, tmp_path, sample):
    expected, _ = deconvolve("psf.tif")
    command = ("run", "frame.tif", "--psf", "psf.tif", "--cache", "cache", "-n", 8)
    processes = [rldecon.start(*command, "-o", f"{number}.tif") for number in range(6)]
    for number, process in enumerate(processes):
        assert "warning" not in process.communicate()[1]
        assert relative_error(tifffile.imread(tmp_path / f"{number}.tif"), expected) < TOLERANCE
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_a_psfs_warning_is_given_once_however_it_is_loaded(rldecon, deconvolve, sample):
    rldecon("spectrum", "raw-psf.tif", "-o", "raw.h5")
    cached = ("raw-psf.tif", "--cache", "cache")
    for arguments in (("raw-psf.tif",), cached, cached, ("raw.h5",)):
        assert deconvolve(*arguments)[1].count("--psf-background") == 1
