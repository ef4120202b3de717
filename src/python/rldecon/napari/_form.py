"""Fields for the rows of the option tables, and for layers."""

from __future__ import annotations

import html
import itertools
import os
import re
from collections.abc import Callable, Container, Sequence
from typing import Any

from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QToolButton,
    QWidget,
)

from .._native import core
from ._channels import channel_groups, name_of
from ._layers import LayerInput
from ._request import Options
from ._wording import label_with_unit, naming_fields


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
        self._hints: dict[str, str] = {}

    def make(self, option: core.Option) -> QWidget:
        if option.type == "toggle":
            field = QCheckBox(checked=option.on_by_default)
            self._defaults[option.name] = option.on_by_default
            signal = field.toggled
        elif option.name == "microscope":
            # Channels may differ, as in widefield/transmitted.
            field = QComboBox(editable=True)
            field.addItems(["", *option.value_name.split("|")])
            self._hints[option.name] = ""
            signal = field.currentTextChanged
        elif re.fullmatch(r"[a-z0-9.-]+(\|[a-z0-9.-]+)+", option.value_name):
            field = QComboBox()
            field.addItems(["default", *option.value_name.split("|")])
            signal = field.currentTextChanged
        else:
            field = QLineEdit(placeholderText=option.value_name)
            self._hints[option.name] = option.value_name
            signal = field.textChanged
        field.setToolTip(f"<p>{html.escape(naming_fields(option.help))}</p>")
        signal.connect(lambda _: self._changed())
        self[option.name] = field
        return field

    def row(self, option: core.Option) -> QWidget:
        """A new field, with a button to browse if it takes a file."""
        field = self.make(option)
        return with_browser(field) if option.type == "path" or option.takes_image else field

    def show_stated(self, stated: dict[str, str]) -> None:
        """What an empty field stands for. It is no text of the field's, so it follows the image."""
        for name, hint in self._hints.items():
            field = self[name]
            editor = field.lineEdit() if isinstance(field, QComboBox) else field
            editor.setPlaceholderText(stated.get(name, hint))

    def given(self) -> Options:
        """Only what differs from its default."""

        def value(field: QWidget) -> str | bool:
            if isinstance(field, QCheckBox):
                return bool(field.isChecked())
            if isinstance(field, QComboBox) and not field.isEditable():
                return str(field.currentText()) if field.currentIndex() > 0 else ""
            return text_in(field.lineEdit() if isinstance(field, QComboBox) else field)

        values = {name: value(field) for name, field in self.items()}
        return {name: held for name, held in values.items() if held != self._defaults.get(name, "")}


class Rows:
    """Each row of the form stands either on the first screen or under its heading, folded away."""

    def __init__(self, order: Sequence[str]) -> None:
        """That of the first screen. Other rows come after those, when they are there at all."""
        self.first, self.folded = QWidget(), QWidget()
        for page in (self.first, self.folded):
            grid = QGridLayout(page)
            grid.setContentsMargins(0, 0, 0, 0)
            grid.setVerticalSpacing(3)
            grid.setColumnStretch(1, 1)
        self.labels: dict[str, QLabel] = {}
        self._order = list(order)
        self._rows: dict[str, tuple[QWidget, QLabel, int]] = {}
        self._headings: dict[str, QLabel] = {}

    def add(self, name: str, widget: QWidget, group: str) -> None:
        """A group's rows are added one after another."""
        line = len(self._rows) + len(self._headings)
        if group not in self._headings:
            self._headings[group] = QLabel(f"<b>{naming_fields(group)}</b>")
            self.folded.layout().addWidget(self._headings[group], line, 0, 1, 2)
            line += 1
        self.labels[name] = QLabel(label_with_unit(name))
        self._rows[name] = widget, self._headings[group], line
        self._order += [name] * (name not in self._order)

    def arrange(self, first: Container[str], hidden: Container[str]) -> None:
        used, on_first = [], []
        for place, name in enumerate(self._order):
            widget, heading, line = self._rows[name]
            page, line = (self.first, place) if name in first else (self.folded, line)
            for column, part in enumerate((self.labels[name], widget)):
                if part.parent() is not page:
                    page.layout().addWidget(part, line, column)
                part.setVisible(name not in hidden)
            used += [heading] * (name not in first and name not in hidden)
            on_first += [widget] * (name in first)
        for heading in self._headings.values():
            heading.setVisible(heading in used)
        parts = [part for row in on_first for part in (row, *row.findChildren(QWidget))]
        stops = [
            part
            for part in parts
            if part.focusPolicy() != Qt.FocusPolicy.NoFocus and part.window() is self.first.window()
        ]
        for before, after in itertools.pairwise(stops):
            QWidget.setTabOrder(before, after)


class LayerChoice(QComboBox):
    """Lists the layers of one type, and keeps to the chosen one as they come and go.

    The channels of an image are listed together, and then one by one.
    """

    def __init__(
        self, layers: Any, kind: type[Any], suits: Callable[[Any], bool], blank: str = ""
    ) -> None:
        """While none is chosen, it takes the newest that `suits`, and a visible one if it can."""
        super().__init__()
        self._layers, self._kind, self._suits, self._blank = layers, kind, suits, blank
        self._listed: list[list[Any]] = [[]]
        self._whole: list[list[Any]] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for event in (layers.events.inserted, layers.events.removed, layers.events.renamed):
            event.connect(self._refresh)
        self._refresh()

    def layers(self) -> list[Any]:
        return self._listed[max(self.currentIndex(), 0)]

    def layer(self) -> Any:
        return next(iter(self.layers()), None)

    def input(self) -> LayerInput | None:
        return LayerInput(self.layers()) if self.layers() else None

    def _refresh(self) -> None:
        chosen, was_whole = self.layers(), self.layers() in self._whole
        layers = [layer for layer in self._layers if isinstance(layer, self._kind)]
        self._whole = channel_groups(layers) if self._kind is Image else [[one] for one in layers]
        self._listed, texts = [[]], [self._blank]
        for group in self._whole:
            if len(group) > 1:
                self._listed.append(group)
                texts.append(f"{name_of(group)} ({len(group)} channels)")
            self._listed += [[layer] for layer in group]
            texts += [layer.name for layer in group]
        if was_whole or not chosen or chosen not in self._listed:
            kept = [group for group in self._whole if any(layer in chosen for layer in group)]
            suited = [group for group in self._whole if self._suits(group[0])]
            suited.sort(key=lambda group: any(layer.visible for layer in group))
            chosen = [[], *suited, *kept][-1]
        self.blockSignals(True)
        self.clear()
        self.addItems(texts)
        self.setCurrentIndex(self._listed.index(chosen))
        self.blockSignals(False)
        self.currentIndexChanged.emit(self.currentIndex())
