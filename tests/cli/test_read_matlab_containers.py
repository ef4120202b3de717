"""MATLAB's structs, cells and sparse matrices."""

import re
import resource
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
from image_files import assert_reads, pattern, refusal, write_mat73
from scipy import sparse

# Over 32 KB a plane, so that matio reads them when asked and not as it lists them.
PLANES = pattern((3, 70, 66), "float64")
SPARSE = np.where(PLANES > 100, PLANES, 0) * [[[1]], [[0]], [[1]]]
VERSIONS = ["5", "5 compressed", "7.3"]


def cell(items, shape=(1, -1)):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape, order="F")


def store_73(group, name, value):
    def references(items):
        hidden = group.file.require_group("#refs#")
        found = np.empty(items.T.shape, h5py.ref_dtype)
        for index, item in np.ndenumerate(items.T):
            found[index] = store_73(hidden.create_group(str(len(hidden))), "item", item).ref
        return found

    kind = "double"
    if sparse.issparse(value):
        node = group.create_group(name)
        node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        node["jc"] = value.indptr.astype("uint64")
        if value.nnz:
            node["ir"], node["data"] = value.indices.astype("uint64"), value.data
    elif isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for key, field in value.items():
            store_73(node, key, field)
    elif value.dtype.names:
        node, kind = group.create_group(name), "struct"
        for key in value.dtype.names:
            node[key] = references(value[key])
    elif value.dtype == object:
        node, kind = group.create_dataset(name, data=references(value)), "cell"
    else:
        node = group.create_dataset(name, data=value.T)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save(path, version, **variables):
    if version != "7.3":
        return scipy.io.savemat(path, variables, do_compression=version != "5")
    with h5py.File(write_mat73(path, {}), "r+") as file:
        for name, value in variables.items():
            store_73(file, name, value)
    return None


STEP = np.array([[0.5]])
RECORDS = np.empty((1, 3), [("h", object), ("z", object)])
RECORDS["h"], RECORDS["z"] = cell(PLANES), cell([STEP] * 3)
CONTAINERS = {
    "struct": ({"dz": STEP, "model": {"h": PLANES.transpose(1, 2, 0)}}, PLANES),
    "cell": (cell(PLANES), PLANES),
    "small planes": (cell(PLANES[:, :4, :5], (-1, 1)), PLANES[:, :4, :5]),
    "cell of two axes": (cell([*PLANES, *-PLANES], (3, 2)), np.stack([PLANES, -PLANES])),
    "array of structs": (RECORDS, PLANES),
    "sparse": (sparse.csc_matrix(SPARSE[0]), SPARSE[0]),
    "sparse planes": ({"h": cell([sparse.csc_matrix(plane) for plane in SPARSE])}, SPARSE),
    "sparse and full": (cell([sparse.csc_matrix(PLANES[0]), *PLANES[1:]]), PLANES),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_one_image_is_found(rldecon, tmp_path, version, kind):
    value, expected = CONTAINERS[kind]
    save(tmp_path / "a.mat", version, step=STEP, psf=value)
    assert_reads(rldecon, "a.mat", expected, "QQYX"[-expected.ndim :], notes=1)


@pytest.mark.parametrize("version", VERSIONS)
def test_members_are_named_as_in_matlab(rldecon, tmp_path, version):
    members = {"a": PLANES[0], "b": cell([PLANES[1], PLANES[2, :9]])}
    save(tmp_path / "a.mat", version, s=members)
    assert "s.a (70 x 66), s.b{1} (70 x 66), s.b{2} (9 x 66)" in refusal(rldecon, "a.mat")
    assert_reads(rldecon, "a.mat:s.b{2}", PLANES[2, :9], "YX", notes=1)
    save(tmp_path / "a.mat", version, s=members, plain=PLANES[2])
    assert "'plain'" in assert_reads(rldecon, "a.mat", PLANES[2], "YX", notes=1)["notes"][0]


def assert_refused_cheaply(rldecon):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
        resource.setrlimit(resource.RLIMIT_DATA, (100_000_000, 100_000_000))

    result = rldecon("info", "a.mat", status=2, preexec_fn=limit)
    assert re.fullmatch("error: a.mat: .*(claims|damaged|holds no).*\n", result.stderr)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("kind", "true", "false"),
    [
        ("cell", (1, 3), (30000, 30000)),
        ("cell", (70, 66), (70, 67)),
        ("array of structs", (1, 3), (30000, 30000)),
        ("array of structs", (70, 66), (30000, 30000)),
        ("sparse", (70, 66), (70, 30000)),
        ("sparse", (70, 66), (60, 66)),
    ],
)
def test_a_lying_shape(rldecon, tmp_path, compressed, kind, true, false):
    path = tmp_path / "a.mat"
    save(path, "5", psf=CONTAINERS[kind][0])
    head, body = path.read_bytes()[:128], path.read_bytes()[128:]
    body = body.replace(struct.pack("<4i", 5, 8, *true), struct.pack("<4i", 5, 8, *false))
    if compressed:
        body = zlib.compress(body)
        body = struct.pack("<2I", 15, len(body)) + body
    path.write_bytes(head + body)
    assert_refused_cheaply(rldecon)


@pytest.mark.parametrize("length", [2, 10**9])
def test_a_cell_that_holds_itself_or_was_never_filled(rldecon, tmp_path, length):
    with h5py.File(write_mat73(tmp_path / "a.mat", {}), "r+") as file:
        circle = file.create_dataset("psf", (length, 1), h5py.ref_dtype, chunks=(2, 1))
        circle[:2] = [[circle.ref]] * 2
    assert_refused_cheaply(rldecon)
