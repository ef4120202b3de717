"""The napari plugin: a widget for `rldecon.run`, and a sample to try it on."""

try:
    from ._layers import sample_light_field
    from ._widget import DeconvolveWidget
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}. rldecon.napari needs: pip install napari pyqtgraph", name=error.name
    ) from None

__all__ = ["DeconvolveWidget", "sample_light_field"]
