"""Writes small files in vendors' formats, from an array of positions, T, C, Z, Y, X in uint16.

Each has the voxels below, and what its format has room for of the interval and the optics.
"""

import math
import struct
from xml.etree import ElementTree

import numpy as np

from rldecon._vendors import open_vendor_file

VOXEL = {"z": 2.0, "y": 0.2, "x": 0.2}
INTERVAL = 1.5
NA, INDEX, EMISSIONS = 0.4, 1.33, (450, 610)


def write_czi_tiles(path, tiles, xml=None, compression=None):
    """A tile is its samples, its place in T, C and Z, its corner's x and y, and its scene."""
    from pylibCZIrw import czi

    with czi.create_czi(str(path), exist_ok=True, compression_options=compression) as file:
        for samples, place, corner, scene in tiles:
            file.write(samples, location=corner, plane=place, scene=scene)
        file.write_metadata(**{f"scale_{axis}": size * 1e-6 for axis, size in VOXEL.items()})
    if xml:
        with czi.edit_czi(str(path)) as file, file.edit_session() as builder:
            metadata = ElementTree.fromstring(builder.get_xml())
            metadata.find(".//Information")[:] = ElementTree.XML(f"<a>{xml}</a>")
            builder.set_xml(ElementTree.tostring(metadata, "unicode"))


def write_czi(path, samples):
    tiles = [
        (samples[p, t, c, z], {"T": t, "C": c, "Z": z}, (100 * p - 7, 3), p)
        for p, t, c, z in np.ndindex(samples.shape[:4])
    ]
    channels = "".join(
        f"<Channel><EmissionWavelength>{emission}</EmissionWavelength></Channel>"
        for emission in EMISSIONS
    )
    xml = (
        f"<Instrument><Objectives><Objective><LensNA>{NA}</LensNA></Objective></Objectives>"
        f"</Instrument><Image><ObjectiveSettings><RefractiveIndex>{INDEX}</RefractiveIndex>"
        f"</ObjectiveSettings><Dimensions><Channels>{channels}</Channels></Dimensions></Image>"
    )
    write_czi_tiles(path, tiles, xml)


def write_dv(path, samples, fields=(), records=None):
    """It has no positions, and so holds the last.

    `fields` are more of the header's, as a layout, an offset and values. `records` has 14 floats
    for each section.
    """
    frames, channels, depth, height, width = samples.shape[1:]
    extended = b"" if records is None else np.asarray(records, "<f4").tobytes()
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, width, height, frames * channels * depth, 6)
    struct.pack_into("<3f", header, 40, VOXEL["x"], VOXEL["y"], VOXEL["z"])
    struct.pack_into("<iH30x2h", header, 92, len(extended), 0xC0A0, 0, 14)
    struct.pack_into("<2h", header, 180, frames, 1)  # The order 1 is T, Z, C.
    struct.pack_into("<h", header, 162, 10101)  # A lens of 10x and NA 0.4.
    struct.pack_into("<3h", header, 196, channels, *EMISSIONS)
    for layout, offset, *values in fields:
        struct.pack_into(layout, header, offset, *values)
    path.write_bytes(header + extended + samples[-1, ..., ::-1, :].swapaxes(1, 2).tobytes())


def write_lif(path, samples, edit=str, order="tzcyx"):
    """`edit` is given the XML."""

    def text(words):
        return struct.pack("<BI", 0x2A, len(words)) + words.encode("utf-16-le")

    elements, blocks = "", b""
    for number, image in enumerate(samples):
        stored = np.ascontiguousarray(np.einsum(f"tczyx->{order}", image))
        strides = dict(zip(order, stored.strides, strict=True))
        sizes = dict(zip(order, stored.shape, strict=True))
        steps = {axis: size * 1e-6 for axis, size in VOXEL.items()} | {"t": INTERVAL}
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" Max="65535" '
            'NameOfMeasuredQuantity="" Unit="" LUTName="" IsLUTInverted="0" BitInc="0" '
            f'BytesInc="{channel * strides["c"]}"/>'
            for channel in range(sizes["c"])
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{i + 1}" NumberOfElements="{sizes[axis]}" Origin="0" '
            f'Length="{steps[axis] * (sizes[axis] - 1)}" Unit="{"s" if axis == "t" else "m"}" '
            f'BitInc="0" BytesInc="{strides[axis]}"/>'
            for i, axis in enumerate("xyzt")
        )
        elements += (
            f'<Element Name="s{number}"><Data><Image><ImageDescription><Channels>{channels}'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription>"
            '<Attachment Name="HardwareSetting"><ATLConfocalSettingDefinition '
            f'NumericalAperture="{NA}" RefractionIndex="{INDEX}"/></Attachment></Image></Data>'
            f'<Memory Size="{stored.nbytes}" MemoryBlockID="m{number}"/></Element>'
        )
        head = struct.pack("<BQ", 0x2A, stored.nbytes) + text(f"m{number}")
        blocks += struct.pack("<II", 0x70, len(head)) + head + stored.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="all">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    xml = text(edit(xml))
    path.write_bytes(struct.pack("<II", 0x70, len(xml)) + xml + blocks)


def write_nd2(path, samples, frames_stored=None, edit=None):
    """Version 2, whose metadata are XML. Its loops are T, positions and Z.

    `edit` changes the dictionary of chunks, which are bytes or else dictionaries.
    """

    def xml(name, value):
        if isinstance(value, dict):
            return f"<{name}>{''.join(xml(*item) for item in value.items())}</{name}>"
        kind = {bool: "bool", int: "lx_int32", float: "double", str: "CLxStringW"}[type(value)]
        return f'<{name} runtype="{kind}" value="{value}"/>'

    def chunk(name, data, name_bytes=4072):
        head = struct.pack("<IIQ", 0x0ABECEDA, name_bytes, len(data))
        return head + name.ljust(name_bytes, b"\0") + data

    positions, frames, channels, depth, height, width = samples.shape
    stored = samples.transpose(1, 0, 3, 4, 5, 2).reshape(-1, height, width, channels)
    stored = stored[:frames_stored]
    points = {f"p{i}": {"dPosX": float(i)} for i in range(positions)}
    loops = {}
    for kind, settings in (
        (4, {"uiCount": depth, "dZStep": VOXEL["z"]}),
        (2, {"uiCount": positions, "Points": points}),
        (1, {"uiCount": frames, "dStart": 0.0, "dPeriod": INTERVAL * 1e3, "dDuration": 0.0}),
    ):
        inner = {"ppNextLevelEx": {"next": loops}} if loops else {}
        loops = {"eType": kind, "uLoopPars": settings, **inner}
    planes = {}
    for i in range(channels):
        spectrum = {"pPoint": {"Point0": {"dWavelength": float(EMISSIONS[i % 2])}}}
        planes[f"a{i}"] = {"uiCompCount": 1, "pFluorescentProbe": {"m_EmissionSpectrum": spectrum}}
    metadata = {
        "ImageAttributes!": {
            "uiWidth": width,
            "uiHeight": height,
            "uiWidthBytes": 2 * width * channels,
            "uiComp": channels,
            "uiBpcInMemory": 16,
            "uiBpcSignificant": 16,
            "uiSequenceCount": len(stored),
            "uiVirtualComponents": channels,
        },
        "ImageMetadata!": loops,
        "ImageMetadataSeq|0!": {
            "bCalibrated": True,
            "dObjectiveNA": NA,
            "dRefractIndex1": INDEX,
            "dCalibration": VOXEL["x"],
            "sPicturePlanes": {"uiCount": channels, "sPlane": planes},
        },
    }
    parts = metadata | {f"ImageDataSeq|{i}!": bytes(8) + f.tobytes() for i, f in enumerate(stored)}
    if edit:
        edit(parts)
    content = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver2.1".ljust(64, b"\0"), 32)
    index = b""
    for name, part in parts.items():
        data = part if isinstance(part, bytes) else xml("variant", part).encode()
        index += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.encode(), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


def read_whole(name):
    """The array that a run is given, and its samples."""
    lazy = open_vendor_file(str(name))
    return lazy, np.reshape(
        [read_plane(lazy, i) for i in range(math.prod(lazy.shape[:-2]))], lazy.shape
    )


def read_plane(lazy, number):
    return lazy.read(number, 0, 0, *lazy.shape[-2:], 0).view(lazy.dtype)


WRITERS = {"nd2": write_nd2, "czi": write_czi, "lif": write_lif, "dv": write_dv}
