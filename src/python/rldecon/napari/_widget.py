"""The dock widget: the form, one button, and what a run shows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QEvent, QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from .._errors import InputError
from .._options import OPTIONS
from . import _first_screen
from ._axes import placement
from ._form import LayerChoice, OptionFields, Rows, with_button
from ._layers import LayerInput
from ._outcome import Outcome
from ._psf_choice import PsfChoice, looks_like_psf
from ._request import Request
from ._showing import show
from ._status import ALARM, headline, plain_label
from ._support import SupportCircle
from ._task import Task
from ._traces import TracePlot
from ._wording import naming_fields, options_in

_WITHOUT_FIELD = ("pattern", "shard", "dry_run")
_OUTPUTS = {"output": "volumes", "projections": "projections", "summary": "summary"}


def _is_raw(layer: Any) -> bool:
    return not looks_like_psf(layer) and "rldecon" not in layer.metadata


def _folded(title: str, *widgets: QWidget) -> QCollapsible:
    fold = QCollapsible(title, collapsedIcon="▶")
    fold.layout().setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        fold.addWidget(widget)
    return fold


class DeconvolveWidget(QScrollArea):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(widgetResizable=True, minimumWidth=360)
        self._viewer = napari_viewer
        self._task: Task | None = None
        self._blamed: set[str] = set()
        """The rows that errors have named, which stay on the first screen from then on."""
        self._timer = QTimer(self, interval=50)
        self._timer.timeout.connect(self._watch)

        self.image = LayerChoice(napari_viewer.layers, Image, _is_raw)
        self.channels = plain_label()
        self.channels.setToolTip("The optics take a value for each, in this order: 450/520")
        self.psf = PsfChoice(napari_viewer.layers, self._update)
        self.labels = LayerChoice(napari_viewer.layers, Labels, lambda _: False, "none")
        self.labels.setToolTip(OPTIONS["traces"].help)
        self.fields = OptionFields(self._update)
        self.outputs = {n: QCheckBox(text, toolTip=OPTIONS[n].help) for n, text in _OUTPUTS.items()}
        self.support = SupportCircle(
            napari_viewer, self.image, self.fields.make(OPTIONS["support"])
        )
        self.rows = Rows(_first_screen.ORDER)
        self.button = QPushButton("Deconvolve")
        self.progress = QProgressBar(visible=False)
        self.status = plain_label()
        self.plot = TracePlot()
        self.command = QPlainTextEdit(readOnly=True, maximumHeight=90)
        self.advice = plain_label()
        self._lay_out()

        self.outputs["output"].setChecked(True)
        self.button.clicked.connect(self._start_or_cancel)
        for box in self.outputs.values():
            box.toggled.connect(self._update)
        for choice in (self.image, self.labels):
            choice.currentIndexChanged.connect(self._update)
        napari_viewer.layers.events.connect(self._on_layer_event)
        self._update()

    def _lay_out(self) -> None:
        outputs = QWidget()
        QVBoxLayout(outputs).setContentsMargins(0, 0, 0, 0)
        for box in self.outputs.values():
            outputs.layout().addWidget(box)
        support = with_button(self.fields["support"], "circle", self.support.edit)
        own = {"image": self.image, "psf": self.psf, "labels": self.labels, "support": support}
        self.rows.add("channels", self.channels, OPTIONS["image"].group)
        for name, option in OPTIONS.items():
            if name == "projections":
                self.rows.add("show", outputs, option.group)
            if option.group and name not in _WITHOUT_FIELD:
                row = own[name] if name in own else self.fields.row(option)
                self.rows.add(name, row, option.group)
        self.more = _folded("More options", self.rows.folded)
        command = with_button(self.command, "copy", self._copy_command)

        page = QWidget()
        layout = QVBoxLayout(page)
        for widget in (self.rows.first, self.button, self.progress, self.status, self.plot):
            layout.addWidget(widget)
        layout.addWidget(_folded("Command line", command, self.advice))
        layout.addWidget(self.more)
        layout.addStretch()
        self.plot.hide()
        self.setWidget(page)

    def changeEvent(self, event: QEvent) -> None:
        # napari closes a widget by taking it out of its dock.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None and self._task:
            self._task.cancel.set()
        super().changeEvent(event)

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("scale", "units", "axis_labels", "data"):
            self._update()

    def _request(self) -> Request:
        if (image := self.image.input()) is None:
            raise InputError("Choose a layer for --image.")
        if (psf := self.psf.chosen()) == "":
            raise InputError(f"Choose the {self.psf.source.currentText()} for --psf.")
        labels = self.labels.input()
        shown = [name for name, box in self.outputs.items() if box.isChecked()]
        shown += ["traces"] * (labels is not None)
        unused = () if psf is None else _first_screen.OPTICS
        options = {name: value for name, value in self.fields.given().items() if name not in unused}
        return Request(image, psf, labels, shown, options)

    def _update(self) -> None:
        self._suit_rows()
        try:
            request = self._request()
        except InputError as error:
            self.command.clear()
            self.advice.setText(naming_fields(str(error)))
            return
        self.command.setPlainText(request.command_line())
        unsaved = ", ".join(request.unsaved())
        self.advice.setText(unsaved and f"For this command, first save the layers as {unsaved}")

    def _suit_rows(self) -> None:
        image, psf, options = self.image.input(), self.psf.chosen(), self.fields.given()
        first, stated = {"image", "channels", "psf", *self._blamed}, {}
        if image is not None:
            first |= _first_screen.needed(image, psf, options)
            stated = _first_screen.stated(image, psf, options)
        self.fields.show_stated(stated)
        self.channels.setText(_first_screen.channel_order(image) if image else "")
        hidden = set() if psf is None else _first_screen.OPTICS
        self.rows.arrange(first, hidden if self.channels.text() else {"channels", *hidden})

    def _copy_command(self) -> None:
        self._update()
        self.command.selectAll()
        self.command.copy()

    def _tell(self, text: str, notes: Iterable[str] = (), *, is_error: bool = False) -> None:
        """The fields that an error names are marked, and brought out from under More options."""
        blamed = set(options_in(text)) if is_error else set()
        self._blamed |= blamed
        self._suit_rows()
        for name, label in self.rows.labels.items():
            label.setStyleSheet(ALARM if name in blamed else "")
        text = naming_fields("\n".join([text.strip(), *(f"• {note}" for note in notes)]))
        for option, choice in (
            ("image", self.image),
            ("psf", self.psf.layer),
            ("labels", self.labels),
        ):
            text = text.replace(f"<{option}>", choice.currentText() or option)
        self.status.setText(text)
        self.status.setStyleSheet(f"{ALARM} padding: 6px;" if is_error else "")

    def _start_or_cancel(self) -> None:
        if self._task is not None:
            self._task.cancel.set()
            return
        try:
            self._task = task = Task(self._request())
        except InputError as error:
            self._tell(str(error), is_error=True)
            return
        cancel = task.cancel
        self.destroyed.connect(lambda: cancel.set())
        self.button.setText("Cancel")
        self._tell("Working…")
        self.progress.setRange(0, 0)
        self.progress.show()
        task.start()
        self._timer.start()

    def _watch(self) -> None:
        task = self._task
        assert task is not None
        if task.share_done is not None:
            self.progress.setRange(0, 100)
            self.progress.setValue(int(100 * task.share_done))
        if task.is_alive():
            return
        self._timer.stop()
        self._task = None
        self.progress.hide()
        self.button.setText("Deconvolve")
        text, is_error = headline(task)
        self._tell(text, dict.fromkeys(task.notes), is_error=is_error)
        if task.outcome is not None:
            self._show(task.outcome, task.request.labels)

    def _show(self, outcome: Outcome, labels: LayerInput | None) -> None:
        added = show(self._viewer, outcome)
        self.plot.hide()
        if labels is not None:
            self.plot.draw(outcome, self._show_labels(outcome, labels))
        if isinstance(disc := outcome.report["parameters"]["support"], list):
            self.support.show(*disc)
        if visible := [layer for layer in added if layer.visible]:
            self._viewer.layers.selection.active = visible[-1]

    def _show_labels(self, outcome: Outcome, given: LayerInput) -> Any:
        """Gives the layer with the labels as they were used, which the command needs too."""
        assert outcome.labels is not None
        layer = self.labels.layer()
        if layer is None or not np.array_equal(layer.data, outcome.labels):
            name = f"{given.name} fitted"
            layer = self._viewer.add_labels(
                outcome.labels, name=name, **placement(outcome.grid.axes)
            )
            self.labels.setCurrentText(layer.name)
        return layer
