"""What make_second.py had the second release, commit a6366ab, do."""

from pathlib import Path

ARCHIVE = Path(__file__).resolve().parent / "second.tar.xz"
FRAMES = 6
BAD_FRAME = 2

COMMON = {"image": "../movie.tif", "psf": "../psf.tif", "device": "cpu", "threads": 1}
COMMON |= {"iterations": 5}
LABELS = {"labels": "../labels.tif"}
CHANNELS = {"image": "../channels.tif", "psf": ["../psf.tif"] * 2, "compression": "deflate"}
CHOSEN = {"auto": True, "iterations": None, "dtype": "uint16", "scale": "auto"}
EXTRAS = {"preview": "v.png", "report": "r.json"}


def outputs(*names):
    return dict(zip(("output", "projections", "summary", "traces"), names, strict=False))


RUNS = {
    "store": COMMON | LABELS | EXTRAS | outputs("v.ome.zarr", "p.tif", "s.tif", "t.csv"),
    "folder": COMMON | LABELS | outputs("v/", "p.zarr", "s.zarr", "t.h5"),
    "stores": COMMON | outputs("v/", "p.npy") | {"format": "ome.zarr"},
    "channels": COMMON | LABELS | CHANNELS | outputs("v.h5", "p.ome.tif", "s.npy", "t.npy"),
    "chosen": COMMON | CHOSEN | outputs("v.ome.tif", "p.h5", "s.h5"),
    "padded": COMMON | outputs("v.npy") | {"boundary": "pad"},
    "padded-folder": COMMON | outputs("v/") | {"boundary": "pad"},
}
# The archive has a folder RUN-STATE for each. "overwriting" was killed while it replaced a run of
# other parameters, and "gap" ended while BAD_FRAME held NaN.
STATES = ("finished", "killed", "overwriting", "gap")
# These also have a folder RUN-shards, with the two finished shards of `shard_of`.
SHARDED = ("store", "folder", "channels")


def shard_of(options, index):
    """Shards share a folder or a store of images, and have their own files otherwise."""
    own = {
        name: f"{index}-{options[name]}"
        for name in options.keys() & {*outputs(*"1234"), *EXTRAS}
        if name not in ("output", "projections") or not options[name].endswith(("/", ".zarr"))
    }
    return options | own | {"shard": (index, 2)}
