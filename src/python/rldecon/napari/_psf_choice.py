"""The part of the form that says where the PSF comes from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from napari.layers import Image
from qtpy.QtWidgets import QComboBox, QLineEdit, QVBoxLayout, QWidget

from ._form import LayerChoice, text_in, with_browser
from ._layers import LayerInput

FROM_OPTICS = "from the optics"


def looks_like_psf(layer: Any) -> bool:
    return "psf" in layer.name.lower()


class PsfChoice(QWidget):
    def __init__(self, layers: Any, changed: Callable[[], None]) -> None:
        super().__init__()
        self.source = QComboBox()
        self.source.addItems([FROM_OPTICS, "layer", "file"])
        self.layer = LayerChoice(layers, Image, looks_like_psf)
        self.file = QLineEdit(toolTip="A file, a folder of planes, or a spectrum file")
        self._pages = {"layer": self.layer, "file": with_browser(self.file)}
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for widget in (self.source, *self._pages.values()):
            layout.addWidget(widget)
        self._had_layer = False
        self._follow_layer()
        self._show_page()
        self.source.currentIndexChanged.connect(self._show_page)
        self.layer.currentIndexChanged.connect(self._follow_layer)
        for box in (self.source, self.layer):
            box.currentIndexChanged.connect(lambda _: changed())
        self.file.textChanged.connect(lambda _: changed())

    def _follow_layer(self) -> None:
        """A PSF that is opened takes the place of the optics, until it is closed."""
        has_layer = self.layer.layer() is not None
        if has_layer != self._had_layer and self.source.currentText() in (FROM_OPTICS, "layer"):
            self.source.setCurrentText("layer" if has_layer else FROM_OPTICS)
        self._had_layer = has_layer

    def _show_page(self) -> None:
        for source, page in self._pages.items():
            page.setVisible(source == self.source.currentText())

    def chosen(self) -> LayerInput | str | None:
        """None for the optics, and "" if the layer or the file has yet to be picked."""
        source = self.source.currentText()
        if source == FROM_OPTICS:
            return None
        return text_in(self.file) if source == "file" else self.layer.input() or ""
