"""Writes small files in vendors' formats, from an array of positions, T, C, Z, Y, X in uint16.

Each has the voxels below, and what its format has room for of the interval and the optics.
"""

import struct
from xml.etree import ElementTree

import numpy as np

VOXEL = {"z": 2.0, "y": 0.2, "x": 0.2}
INTERVAL = 1.5
NA, INDEX, EMISSIONS = 0.4, 1.33, (450, 610)


def write_czi(path, samples):
    from pylibCZIrw import czi

    with czi.create_czi(str(path)) as file:
        for p, t, c, z in np.ndindex(samples.shape[:4]):
            place = {"T": t, "C": c, "Z": z}
            file.write(samples[p, t, c, z], location=(100 * p - 7, 3), plane=place, scene=p)
        file.write_metadata(**{f"scale_{axis}": size * 1e-6 for axis, size in VOXEL.items()})
    lens = f"<Objective><LensNA>{NA}</LensNA></Objective>"
    with czi.edit_czi(str(path)) as file, file.edit_session() as builder:
        metadata = ElementTree.fromstring(builder.get_xml())
        metadata.find(".//Information").append(
            ElementTree.XML(f"<Instrument><Objectives>{lens}</Objectives></Instrument>")
        )
        settings = ElementTree.SubElement(
            metadata.find(".//Information/Image"), "ObjectiveSettings"
        )
        ElementTree.SubElement(settings, "RefractiveIndex").text = str(INDEX)
        for channel, emission in zip(
            metadata.iterfind(".//Dimensions//Channel"), EMISSIONS, strict=True
        ):
            ElementTree.SubElement(channel, "EmissionWavelength").text = str(emission)
        builder.set_xml(ElementTree.tostring(metadata, "unicode"))


def write_dv(path, samples):
    """It has no positions, and so holds the last."""
    frames, channels, depth, height, width = samples.shape[1:]
    header = bytearray(1024)
    struct.pack_into("<4i", header, 0, width, height, frames * channels * depth, 6)
    struct.pack_into("<3f", header, 40, VOXEL["x"], VOXEL["y"], VOXEL["z"])
    header[96:98] = b"\xa0\xc0"
    struct.pack_into("<2h", header, 180, frames, 1)  # The order 1 is T, Z, C.
    struct.pack_into("<h", header, 162, 10101)  # A lens of 10x and NA 0.4.
    struct.pack_into("<3h", header, 196, channels, *EMISSIONS)
    path.write_bytes(header + samples[-1, ..., ::-1, :].swapaxes(1, 2).tobytes())


def write_lif(path, samples):
    def text(words):
        return struct.pack("<BI", 0x2A, len(words)) + words.encode("utf-16-le")

    elements, blocks = "", b""
    for number, image in enumerate(samples):
        stored = np.ascontiguousarray(image.swapaxes(1, 2))
        strides = dict(zip("tzcyx", stored.strides, strict=True))
        sizes = dict(zip("tzcyx", stored.shape, strict=True))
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
    xml = text(
        '<LMSDataContainerHeader Version="2"><Element Name="all">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(struct.pack("<II", 0x70, len(xml)) + xml + blocks)


def write_nd2(path, samples, frames_stored=None):
    """Version 2, whose metadata are XML. Its loops are T, positions and Z."""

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
        spectrum = {"pPoint": {"Point0": {"dWavelength": float(EMISSIONS[i])}}}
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
    parts = {name: xml("variant", content).encode() for name, content in metadata.items()}
    parts |= {f"ImageDataSeq|{i}!": bytes(8) + frame.tobytes() for i, frame in enumerate(stored)}
    content = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver2.1".ljust(64, b"\0"), 32)
    index = b""
    for name, data in parts.items():
        index += name.encode() + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.encode(), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


WRITERS = {"nd2": write_nd2, "czi": write_czi, "lif": write_lif, "dv": write_dv}
