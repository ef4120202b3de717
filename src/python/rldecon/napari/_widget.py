"""The dock widget: the form, one button, and what a run shows."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from .._errors import Cancelled, Error, InputError
from .._options import OPTIONS
from ._form import LayerChoice, OptionFields, form_layout, with_button
from ._layers import LayerInput
from ._outcome import Outcome, placement
from ._psf_choice import PsfChoice, looks_like_psf
from ._request import Request
from ._support import SupportCircle
from ._task import Task
from ._traces import TracePlot

_UNFOLDED = ("model", "pixel_size", "z_step", "auto")
_WITHOUT_FIELD = ("image", "psf", "labels", "pattern", "shard", "dry_run")
_OUTPUTS = {"output": "volumes", "projections": "projections", "summary": "summary"}


def _plain_label() -> QLabel:
    label = QLabel(wordWrap=True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _is_raw(layer: Any) -> bool:
    return not looks_like_psf(layer) and "rldecon" not in layer.metadata


class DeconvolveWidget(QScrollArea):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(widgetResizable=True, minimumWidth=360)
        self._viewer = napari_viewer
        self._task: Task | None = None
        self._model_before_optics: str | None = None
        self._timer = QTimer(self, interval=50)
        self._timer.timeout.connect(self._watch)

        self.image = LayerChoice(napari_viewer.layers, Image, _is_raw)
        self.psf = PsfChoice(napari_viewer.layers, self._write_command)
        self.labels = LayerChoice(napari_viewer.layers, Labels, lambda _: False, "none")
        self.labels.setToolTip(OPTIONS["traces"].help)
        self.fields = OptionFields(self._write_command)
        self.outputs = {n: QCheckBox(text, toolTip=OPTIONS[n].help) for n, text in _OUTPUTS.items()}
        self.support = SupportCircle(
            napari_viewer, self.image, self.fields.make(OPTIONS["support"])
        )
        self.button = QPushButton("Deconvolve")
        self.progress = QProgressBar(visible=False)
        self.status = _plain_label()
        self.plot = TracePlot()
        self.command = QPlainTextEdit(readOnly=True, maximumHeight=90)
        self.advice = _plain_label()
        self._lay_out()

        self.outputs["output"].setChecked(True)
        self.button.clicked.connect(self._start_or_cancel)
        self.psf.source.currentTextChanged.connect(self._suit_model)
        for box in self.outputs.values():
            box.toggled.connect(self._write_command)
        for choice in (self.image, self.labels):
            choice.currentIndexChanged.connect(self._write_command)
        napari_viewer.layers.events.connect(self._on_layer_event)
        self._write_command()

    def _lay_out(self) -> None:
        form, outputs = form_layout(), QHBoxLayout()
        form.addRow("image", self.image)
        form.addRow("PSF", self.psf)
        self.fields.add_rows(form, [OPTIONS[name] for name in _UNFOLDED])
        form.addRow("support", with_button(self.fields["support"], "circle", self.support.edit))
        form.addRow("labels", self.labels)
        for box in self.outputs.values():
            outputs.addWidget(box)
        form.addRow(outputs)

        self.more = QCollapsible("More options")
        folded = QWidget()
        rows = form_layout(folded)
        rest = [
            o for n, o in OPTIONS.items() if o.group and n not in {*self.fields, *_WITHOUT_FIELD}
        ]
        for group, options in itertools.groupby(rest, lambda option: option.group):
            rows.addRow(QLabel(f"<b>{group}</b>"))
            self.fields.add_rows(rows, options)
        self.more.addWidget(folded)

        page = QWidget()
        layout = QVBoxLayout(page)
        layout.addLayout(form)
        command = with_button(self.command, "copy", self._copy_command)
        for widget in (self.button, self.progress, self.status, self.plot, command, self.advice):
            layout.addWidget(widget)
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
            self._write_command()

    def _suit_model(self, source: str) -> None:
        """The optics make only a z-stack's PSF. Leaving them brings the earlier model back."""
        model = self.fields["model"]
        if source in self.psf.optics:
            if self._model_before_optics is None:
                self._model_before_optics = model.currentText()
            model.setCurrentText("volume")
        elif self._model_before_optics is not None:
            model.setCurrentText(self._model_before_optics)
            self._model_before_optics = None

    def _request(self) -> Request:
        image, labels = self.image.layer(), self.labels.layer()
        if image is None:
            raise InputError("Choose an image layer.")
        shown = [name for name, box in self.outputs.items() if box.isChecked()]
        return Request(
            LayerInput(image),
            self.psf.chosen(),
            None if labels is None else LayerInput(labels),
            shown + ["traces"] * (labels is not None),
            self.fields.given(),
        )

    def _write_command(self) -> None:
        try:
            request = self._request()
        except InputError as error:
            self.command.clear()
            self.advice.setText(str(error))
            return
        self.command.setPlainText(request.command_line())
        unsaved = ", ".join(request.unsaved())
        self.advice.setText(unsaved and f"For this command, first save the layers as {unsaved}")

    def _copy_command(self) -> None:
        self._write_command()
        self.command.selectAll()
        self.command.copy()

    def _start_or_cancel(self) -> None:
        if self._task is not None:
            self._task.cancel.set()
            return
        try:
            self._task = task = Task(self._request())
        except InputError as error:
            self.status.setText(str(error))
            return
        cancel = task.cancel
        self.destroyed.connect(lambda: cancel.set())
        self.button.setText("Cancel")
        self.status.setText("Working…")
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
        self.status.setText("\n".join([_headline(task), *dict.fromkeys(task.notes)]))
        if task.outcome is not None:
            self._show(task.outcome, task.request.labels)

    def _show(self, outcome: Outcome, labels: LayerInput | None) -> None:
        added = [
            self._viewer.add_image(data, colormap="magma", **keywords)
            for data, keywords in outcome.layers()
        ]
        self.plot.hide()
        if labels is not None:
            self.plot.draw(outcome, self._show_labels(outcome, labels))
        if isinstance(disc := outcome.report["parameters"]["support"], list):
            self.support.show(*disc)
        if not added:
            return
        self._viewer.layers.selection.active = added[-1]
        # napari gives a light-field recording's time and the volume's depth the same slider.
        if "Z" in added[-1].axis_labels:
            z = outcome.grid.z
            self._viewer.dims.set_point(-3, z.translate + z.scale * (z.size // 2))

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


def _headline(task: Task) -> str:
    if isinstance(task.error, Cancelled):
        return "Cancelled."
    if task.outcome is None:
        kind = "Error" if isinstance(task.error, Error) else type(task.error).__name__
        return f"{kind}: {task.error}"
    report = task.outcome.report
    failed = f", but {n} frames failed" if (n := report["counts"]["failed"]) else ""
    chosen = f" Chose {report['auto']['flags'] or 'no flags'}" if "auto" in report else ""
    return f"Done in {report['seconds']['total']:.1f} s{failed}.{chosen}"
