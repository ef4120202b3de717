"""Which fields an image needs, and what it states for them. There is no Qt here."""

from __future__ import annotations

from .._lazy import Channel
from .._options import OPTIONS
from ._layers import LayerInput, header_of
from ._request import Options

ORDER = (
    *("image", "channels", "psf", "axes"),
    *("microscope", "na", "index", "wavelength", "excitation", "pinhole", "thickness"),
    *("pixel_size", "z_step", "frame_interval", "support", "iterations", "labels", "show"),
)
OPTICS = {name for name, option in OPTIONS.items() if option.group == OPTIONS["na"].group}
_ALSO_NEEDS = {"confocal": ("excitation", "pinhole"), "lightsheet": ("thickness",)}
# The attribute of a channel for each option.
_STATED_AS = {
    "microscope": "modality",
    "na": "na",
    "index": "index",
    "wavelength": "emission",
    "excitation": "excitation",
    "pinhole": "pinhole_airy",
}


def _is_stack(image: LayerInput, psf: LayerInput | str | None, options: Options) -> bool:
    """A guess. The run decides by the PSF's light."""
    if "model" in options:
        return options["model"] == "volume"
    has_step = image.voxel_size[0] is not None
    return psf is None or ("Z" in image.letters and (has_step or "T" in image.letters))


def needed(image: LayerInput, psf: LayerInput | str | None, options: Options) -> set[str]:
    """Besides the image and the PSF."""
    is_stack = _is_stack(image, psf, options)
    roles = image.roles(is_stack=is_stack)
    rows = {"pixel_size", "iterations"}
    if psf is None:
        rows |= {"microscope", "na", "index", "wavelength"}
        kinds = str(options.get("microscope", "")).split("/")
        kinds += [] if all(kinds) else [channel.modality for channel in image.header.channels]
        rows = rows.union(*(_ALSO_NEEDS.get(kind, ()) for kind in kinds))
    if image.letters.count("Q") > 1:
        rows.add("axes")
    if "Z" in roles or not is_stack:
        rows.add("z_step")
    if not is_stack:
        rows.add("support")
    if "T" in roles:
        rows |= {"frame_interval", "labels", "show"}
    return rows


def channel_order(image: LayerInput) -> str:
    """In which a field takes a value for each. Empty if there is one channel."""
    names = [layer.name for layer in image.layers]
    if len(channels := image.header.channels) > 1:
        names = names if len(names) > 1 else [one.name or str(i) for i, one in enumerate(channels)]
        names = [
            name + " (transmitted)" * (channel.modality == "transmitted")
            for name, channel in zip(names, channels, strict=True)
        ]
    return " / ".join(names) if len(names) > 1 else ""


def _text(value: float | str | None) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value or "?"


def _joined(texts: list[str], separator: str) -> str:
    """One for all if they agree. An empty text agrees with any."""
    different = set(texts) - {""}
    return separator.join(texts) if len(different) > 1 else "".join(different - {"?"})


def _stated_by(channel: Channel, option: str) -> str:
    if channel.modality == "transmitted":
        return ""
    if option == "microscope" and channel.modality in ("unknown", "other"):
        return _text(channel.method)
    return _text(getattr(channel, _STATED_AS[option]))


def stated(image: LayerInput, psf: LayerInput | str | None, options: Options) -> dict[str, str]:
    """What each field stands for while it is empty."""
    (z, y, x), header = image.voxel_size, image.header
    z_source = "file" if z == header.voxel_size[0] else "layer"
    if not _is_stack(image, psf, options) and not (z and "Q" in image.letters):
        z_source = "PSF"
        z = (header_of(psf) if isinstance(psf, str) else psf).voxel_size[0] if psf else None
    interval = image.frame_interval
    found = {
        "z_step": ([z], z_source),
        "pixel_size": ([y, x], "file" if (y, x) == header.voxel_size[1:] else "layer"),
        "frame_interval": ([interval], "file" if interval == header.frame_interval else "layer"),
    }
    texts = {
        name: (_joined([*map(_text, values)], ","), source)
        for name, (values, source) in found.items()
    }
    for option in _STATED_AS:
        texts[option] = _joined([_stated_by(one, option) for one in header.channels], "/"), "file"
    lacking = "needed" if psf is None else "not stated"
    shown = {
        name: f"{text} ({source})" if text else lacking for name, (text, source) in texts.items()
    }
    if {channel.modality for channel in header.channels} == {"transmitted"}:
        shown |= dict.fromkeys(_STATED_AS, "") | {"microscope": "transmitted (file)"}
    if not interval:
        shown["frame_interval"] = "not stated"
    if options.get("auto", True):
        shown |= dict.fromkeys(("iterations", "support"), "automatic")
    return shown | {"thickness": "needed", "axes": "TZYX, CZYX, …"}
