"""The part of the form that says where the PSF comes from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from napari.layers import Image
from qtpy.QtWidgets import QComboBox, QLineEdit, QWidget

from .._errors import InputError
from .._native import core
from .._options import OPTIONS
from ._form import LayerChoice, OptionFields, form_layout, text_in, with_browser
from ._layers import LayerInput
from ._request import Optics

_MODELS = ("widefield", "confocal", "lightsheet", "gaussian")


def looks_like_psf(layer: Any) -> bool:
    return "psf" in layer.name.lower()


class PsfChoice(QWidget):
    def __init__(self, layers: Any, changed: Callable[[], None]) -> None:
        super().__init__()
        self.source = QComboBox()
        self.source.addItems(["layer", "file", *_MODELS])
        self.layer = LayerChoice(layers, Image, looks_like_psf)
        self.file = QLineEdit(toolTip=OPTIONS["psf"].help)
        self.optics = {kind: OptionFields(changed) for kind in _MODELS}
        self._pages = [self.layer, with_browser(self.file), *map(self._optics_page, _MODELS)]
        layout = form_layout(self)
        for widget in (self.source, *self._pages):
            layout.addRow(widget)
        self._show_page()
        self.source.currentIndexChanged.connect(self._show_page)
        for box in (self.source, self.layer):
            box.currentIndexChanged.connect(lambda _: changed())
        self.file.textChanged.connect(lambda _: changed())

    def _optics_page(self, kind: str) -> QWidget:
        page = QWidget()
        # The run's own fields serve for the options that both have.
        rows = [row for row in core.psf_option_table(kind) if row.name not in {*OPTIONS, "like"}]
        rows.sort(key=lambda row: row.group == "Options")
        self.optics[kind].add_rows(form_layout(page), rows)
        return page

    def _show_page(self) -> None:
        for index, page in enumerate(self._pages):
            page.setVisible(index == self.source.currentIndex())

    def chosen(self) -> LayerInput | Optics | str:
        source = self.source.currentText()
        if source in self.optics:
            return Optics(source, self.optics[source].given())
        if source == "file" and text_in(self.file):
            return text_in(self.file)
        if source == "layer" and self.layer.layer() is not None:
            return LayerInput(self.layer.layer())
        raise InputError(f"Choose the PSF's {source}.")
