"""The napari plugin: a widget for `rldecon.run`, a reader of vendors' files, and a sample."""

try:
    from ._reader import get_reader, sample_light_field
    from ._widget import DeconvolveWidget
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}. rldecon.napari needs: pip install napari pyqtgraph", name=error.name
    ) from None

__all__ = ["DeconvolveWidget", "get_reader", "sample_light_field"]
