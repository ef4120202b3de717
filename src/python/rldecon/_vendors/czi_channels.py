"""The channels in a CZI's XML, whose words for a method are mostly OME's."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from .._lazy import Channel, Modality
from .image import positive
from .optics import completed, exciting_line

_MODES: dict[str, Modality] = {
    "": "unknown",
    "Other": "unknown",
    "WideField": "widefield",
    "LaserScanningConfocalMicroscopy": "confocal",
    "LaserScanningMicroscopy": "confocal",
    "SpinningDiskConfocal": "confocal",
    "SPIM": "lightsheet",
}


def _modality(channel: Element) -> tuple[Modality, str]:
    mode, contrast, illumination, kind = (
        channel.findtext(tag, "").strip()
        for tag in ("AcquisitionMode", "ContrastMethod", "IlluminationType", "ChannelType")
    )
    if contrast not in ("", "Other") and "Fluorescence" not in contrast:
        return "transmitted", contrast
    if illumination in ("Transmitted", "Oblique") and "Fluorescence" not in contrast:
        return "transmitted", illumination
    for words in kind, contrast, illumination:
        if re.match("airyscan|multiphoton|nonlinear", words, re.IGNORECASE):
            return "other", words
    return _MODES.get(mode, "other"), mode


def _middle(ranges: str | None) -> float | None:
    """Of one band, such as "499-643"."""
    edges = [positive(edge) or 0 for edge in (ranges or "").split("-")]
    return sum(edges) / len(edges) if all(edges) else None


def czi_channels(xml: Element) -> list[Channel]:
    information, nothing = "Metadata/Information", Element("")
    settings = next(xml.iterfind(f"{information}/Image/ObjectiveSettings"), nothing)
    lenses = xml.findall(f"{information}/Instrument/Objectives/Objective")
    chosen = next(settings.iterfind("ObjectiveRef"), nothing).get("Id")
    lenses = [lens for lens in lenses if lens.get("Id") == chosen] or lenses
    lens = lenses[0] if len(lenses) == 1 else nothing
    displays = xml.findall("Metadata/DisplaySetting/Channels/Channel")
    by_id = {display.get("Id"): display for display in displays}
    channels = []
    for i, stated in enumerate(xml.iterfind(f"{information}/Image/Dimensions/Channels/Channel")):
        display = by_id.get(stated.get("Id"), displays[i] if i < len(displays) else nothing)
        colour = display.findtext("Color") or stated.findtext("Color") or ""
        modality, method = _modality(stated)
        emission = positive(stated.findtext("EmissionWavelength")) or _middle(
            stated.findtext("DetectionWavelength/Ranges")
        )
        # ExcitationWavelength is often the dye's peak, and a confocal PSF depends on the laser.
        lines = stated.iterfind("LightSourcesSettings/LightSourceSettings/Wavelength")
        laser = exciting_line((line.text for line in lines), emission)
        dye = positive(stated.findtext("ExcitationWavelength"))
        lamp = positive(stated.findtext("IlluminationWavelength/SinglePeak"))
        channel = Channel(
            name=stated.get("Name") or display.get("Name") or "",
            colour=int(colour[-6:], 16) if re.fullmatch(r"#[0-9A-Fa-f]{6,8}", colour) else None,
            modality=modality,
            method=method,
            objective=lens.get("Name") or lens.findtext("Manufacturer/Model") or "",
            na=positive(lens.findtext("LensNA")),
            index=positive(settings.findtext("RefractiveIndex"))
            or positive(lens.findtext("ImmersionRefractiveIndex")),
            magnification=positive(lens.findtext("NominalMagnification")),
            emission=emission,
            excitation=(laser if modality == "confocal" else None) or dye or laser or lamp,
            pinhole=positive(stated.findtext("PinholeSize")),
            pinhole_airy=positive(stated.findtext("PinholeSizeAiry")),
        )
        immersion = settings.findtext("Medium") or lens.findtext("Immersion") or ""
        channels.append(completed(channel, immersion))
    return channels
