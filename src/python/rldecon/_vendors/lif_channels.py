"""The channels of a LIF's image, from the settings that LAS X or the older LAS AF recorded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from .._lazy import Channel, Modality
from .image import positive
from .optics import completed, exciting_line

_COLOURS = {
    "red": 0xFF0000,
    "green": 0x00FF00,
    "blue": 0x0000FF,
    "cyan": 0x00FFFF,
    "magenta": 0xFF00FF,
    "yellow": 0xFFFF00,
    "gray": 0xFFFFFF,
}
_SOURCES: dict[str, Modality] = {"": "unknown", "Confocal": "confocal", "Camera": "widefield"}
# LAS AF's records, by the names that LAS X gives them.
_RENAMED = {
    "Objective": "ObjectiveName",
    "XPos": "StagePosX",
    "YPos": "StagePosY",
    "ZPos": "ZPosition",
    "dblPinhole": "Pinhole",
    "dblPinholeAiry": "PinholeAiry",
}
_CONFOCAL = "ATLConfocalSettingDefinition"


def main_settings(image: Element) -> dict[str, str]:
    settings = {}
    for record in image.iterfind("Attachment//*[@Variant]"):
        name = record.get("Identifier") or record.get("Attribute", "")
        settings[_RENAMED.get(name, name)] = record.attrib["Variant"]
    for hardware in image.iterfind("Attachment[@Name='HardwareSetting']"):
        settings |= hardware.attrib
    # The first is the whole image's, and the rest are those of sequential steps.
    return next(image.iterfind("Attachment//*[@NumericalAperture]"), Element("")).attrib | settings


def _with_pinhole(channel: Channel, settings: dict[str, str]) -> Channel:
    airy = positive(settings.get("PinholeAiry"))
    reference = positive(settings.get("EmissionWavelengthForPinholeAiryCalculation")) or 580
    if airy and channel.emission:
        airy *= reference / channel.emission
    return replace(channel, pinhole=positive(settings.get("Pinhole"), 1e6), pinhole_airy=airy)


def _detected(
    common: Channel, detector: str, band: list[str | None], lines: list[str | None]
) -> Channel:
    """`detector` is its name and kind."""
    edges = [edge for edge in map(positive, band) if edge]
    emission = sum(edges) / 2 if len(edges) == 2 else None
    channel = replace(common, emission=emission, excitation=exciting_line(lines, emission))
    if re.search("trans|TLD", detector, re.IGNORECASE):
        return replace(channel, modality="transmitted", method=detector.strip())
    if re.search("RLD|NDD", detector):
        return replace(channel, modality="other", method="non-descanned detection")
    return channel


def _lasers(settings: Element) -> list[str | None]:
    lines = settings.iterfind("AotfList/Aotf/LaserLineSetting")
    return [line.get("LaserLine") for line in lines if positive(line.get("IntensityDev"))]


def _scanned(image: Element, steps: list[Element], common: Channel) -> Iterator[Channel]:
    """A channel for each active detector of each step. A step omits what it does not change."""
    shared = [
        *image.iterfind(f"Attachment/{_CONFOCAL}"),
        *image.iterfind(f".//LDM_Block_Sequential_Master/{_CONFOCAL}"),
    ]
    for step in steps:
        settings = main_settings(image) | step.attrib
        bands = {
            band.get("Channel"): band for each in (*shared, step) for band in each.iter("MultiBand")
        }
        for detector in step.iterfind("DetectorList/Detector[@IsActive='1']"):
            band = bands.get(detector.get("Channel"), Element(""))
            channel = replace(common, name=band.get("DyeName", "").removeprefix("Leica/"))
            if step.get("IsSTEDActive") == "1":
                channel = replace(channel, modality="other", method="STED")
            words = f"{detector.get('Name', '')} {detector.get('ScanType', '')}"
            edges = [band.get("LeftWorld"), band.get("RightWorld")]
            yield _with_pinhole(_detected(channel, words, edges, _lasers(step)), settings)


def _recorded(image: Element, common: Channel) -> Iterator[Channel]:
    """LAS AF lists the devices of a simultaneous scan as flat records."""
    records = [record.attrib for record in image.iter("FilterSettingRecord")]
    lines = [
        line[1] if (line := re.search(r"\((\d+)\)", record.get("Description", ""))) else None
        for record in records
        if record.get("Attribute") == "Intensity" and positive(record.get("Variant"))
    ]
    for detector in records:
        if detector.get("ClassName") == "CDetectionUnit" and detector.get("Variant") == "Active":
            name = detector.get("ObjectName", "")
            mirror = "SP Mirror Channel " + name.rpartition(" ")[2]
            own = [record for record in records if record.get("ObjectName") == mirror]
            edges = [r.get("Variant") for r in own if r.get("Attribute") == "Wavelength"]
            yield _with_pinhole(_detected(common, name, edges, [*lines]), main_settings(image))


def _through_camera(image: Element, common: Channel) -> Iterator[Channel]:
    for settings in image.iterfind(
        "Attachment/ATLCameraSettingDefinition/WideFieldChannelConfigurator"
    ):
        if settings.get("ThisIsHSAutofocusInstance") == "1":
            continue
        for stated in settings.iterfind("WideFieldChannelInfo"):
            method = stated.get("ContrastingMethodName", "")
            emission = positive(stated.get("EmissionWavelength"))
            leds = (
                stated.get(name.replace("ActiveState", "Wavelength"))
                for name, value in stated.items()
                if "LEDActiveState" in name and value == "1"
            )
            modality = common.modality if method in ("", "FLUO") else "other"
            yield replace(
                common,
                name=stated.get("UserDefName") or stated.get("FluoCubeName", ""),
                modality="transmitted"
                if method.startswith(("TL", "IL-BF", "IL-DIC"))
                else modality,
                method=common.method if method in ("", "FLUO") else method,
                emission=emission,
                excitation=exciting_line(leds, emission),
            )


def lif_channels(image: Element, descriptions: list[Element]) -> list[Channel]:
    settings = main_settings(image)
    source = settings.get("DataSourceTypeName") or ("Confocal" if "Pinhole" in settings else "")
    is_sheet = re.search("SPIM|sheet|DLS", source, re.IGNORECASE)
    name = " ".join(settings.get("ObjectiveName", "").split())
    power = re.search(r"([\d.]+)x", name)
    common = Channel(
        modality="lightsheet" if is_sheet else _SOURCES.get(source, "other"),
        method=source,
        objective=name,
        na=positive(settings.get("NumericalAperture")),
        index=positive(settings.get("RefractionIndex")),
        magnification=positive(settings.get("Magnification")) or positive(power and power[1]),
    )
    if settings.get("IsSTEDActive") == "1":
        unmatched = replace(common, modality="other", method="STED")
    else:
        unmatched = common
    steps = image.findall(f"Attachment//LDM_Block_Sequential_List/{_CONFOCAL}")
    accounts = (
        _scanned(image, steps, common),
        _scanned(image, image.findall(f"Attachment/{_CONFOCAL}"), common),
        _through_camera(image, common),
        _recorded(image, common),
    )
    # A processed image keeps the settings of its source, whichever of its channels it kept.
    fitting = (each for each in map(list, accounts) if len(each) == len(descriptions))
    channels = []
    for channel, description in zip(
        next(fitting, [_with_pinhole(unmatched, settings)] * len(descriptions)),
        descriptions,
        strict=True,
    ):
        dye = description.findtext("ChannelProperty[Key='DyeName']/Value", "")
        channel = replace(
            channel,
            name=dye.removeprefix("Leica/") or channel.name,
            colour=_COLOURS.get(description.get("LUTName", "").lower()),
        )
        channels.append(completed(channel, settings.get("Immersion", "")))
    return channels
