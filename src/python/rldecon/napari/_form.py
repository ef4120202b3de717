"""Fields for the rows of the option tables, and for layers."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Callable, Iterable
from typing import Any

from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QToolButton,
    QWidget,
)

from .._native import core
from ._request import Options


def form_layout(parent: QWidget | None = None) -> QFormLayout:
    layout = QFormLayout(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(3)
    return layout


def with_button(field: QWidget, text: str, clicked: Callable[[], None]) -> QWidget:
    row, button = QWidget(), QToolButton()
    button.setText(text)
    button.clicked.connect(lambda: clicked())
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(field)
    layout.addWidget(button)
    return row


def with_browser(field: QLineEdit) -> QWidget:
    def browse() -> None:
        # The same dialog names inputs and outputs, and a run never replaces a file unasked.
        dialog = QFileDialog(field)
        dialog.setLabelText(QFileDialog.DialogLabel.Accept, "Choose")
        if dialog.exec():
            field.setText(dialog.selectedFiles()[0])

    return with_button(field, "…", browse)


def text_in(field: QLineEdit) -> str:
    return os.path.expanduser(str(field.text()).strip())


class OptionFields(dict[str, Any]):
    """The fields by their options' names. An empty one leaves its option at the default."""

    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__()
        self._changed = changed
        self._defaults: Options = {}

    def make(self, option: core.Option) -> QWidget:
        if option.type == "toggle":
            field = QCheckBox(checked=option.on_by_default)
            self._defaults[option.name] = option.on_by_default
            signal = field.toggled
        elif re.fullmatch(r"[a-z0-9.-]+(\|[a-z0-9.-]+)+", option.value_name):
            field = QComboBox()
            field.addItems(["default", *option.value_name.split("|")])
            signal = field.currentTextChanged
        else:
            field = QLineEdit(placeholderText=option.value_name)
            signal = field.textChanged
        field.setToolTip(f"<p>{html.escape(option.help)}</p>")
        signal.connect(lambda _: self._changed())
        self[option.name] = field
        return field

    def add_rows(self, layout: QFormLayout, options: Iterable[core.Option]) -> None:
        for option in options:
            field = self.make(option)
            takes_file = option.type == "path" or option.takes_image
            layout.addRow(
                option.name.replace("_", " "), with_browser(field) if takes_file else field
            )

    def given(self) -> Options:
        """Only what differs from its default."""

        def value(field: QWidget) -> str | bool:
            if isinstance(field, QCheckBox):
                return bool(field.isChecked())
            if isinstance(field, QComboBox):
                return str(field.currentText()) if field.currentIndex() > 0 else ""
            return text_in(field)

        values = {name: value(field) for name, field in self.items()}
        return {name: held for name, held in values.items() if held != self._defaults.get(name, "")}


class LayerChoice(QComboBox):
    """Lists the layers of one type, and keeps to the chosen one as they come and go."""

    def __init__(
        self, layers: Any, kind: type[Any], suits: Callable[[Any], bool], blank: str = ""
    ) -> None:
        """While none is chosen, it takes the newest that `suits`."""
        super().__init__()
        self._layers, self._kind, self._suits, self._blank = layers, kind, suits, blank
        self._listed: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for event in (layers.events.inserted, layers.events.removed, layers.events.renamed):
            event.connect(self._refresh)
        self._refresh()

    def layer(self) -> Any:
        return self._listed[self.currentIndex()] if self._listed else None

    def _refresh(self) -> None:
        chosen = self.layer()
        layers = [layer for layer in self._layers if isinstance(layer, self._kind)]
        if chosen not in layers:
            chosen = next(filter(self._suits, reversed(layers)), None)
        self._listed = [None, *layers]
        self.blockSignals(True)
        self.clear()
        self.addItems([self._blank, *(layer.name for layer in layers)])
        self.setCurrentIndex(self._listed.index(chosen))
        self.blockSignals(False)
        self.currentIndexChanged.emit(self.currentIndex())
