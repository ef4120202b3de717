"""The support as a circle on the canvas, kept in step with its field."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, QTimer
from qtpy.QtWidgets import QLineEdit

from ._form import LayerChoice


class SupportCircle(QObject):
    def __init__(self, viewer: Any, image: LayerChoice, field: QLineEdit) -> None:
        super().__init__(field)
        self._viewer, self._image, self._field = viewer, image, field
        self._layer: Any = None
        self._drawing = False
        field.editingFinished.connect(self._follow_field)

    def _typed(self) -> tuple[float, float, float] | None:
        try:
            y, x, radius = map(float, self._field.text().split(","))
        except ValueError:
            return None
        return (y, x, radius) if math.isfinite(y + x + radius) and radius > 0 else None

    def _is_shown(self) -> bool:
        return self._layer is not None and self._layer in list(self._viewer.layers)

    def edit(self) -> None:
        """Puts the circle under the mouse's control, with a new one if there is none."""
        image = self._image.layer()
        if image is None:
            return
        if not (self._is_shown() and self._layer.data):
            height, width = image.level_shapes[0][: image.ndim][-2:]
            self.show(*self._typed() or (height // 2, width // 2, min(height, width) / 4))
        self._follow_circle()
        self._viewer.layers.selection.active = self._layer

    def show(self, y: float, x: float, radius: float) -> None:
        """In the image's pixels. The field stays as it is, so the run goes on choosing."""
        image = self._image.layer()
        if image is None:
            return
        if not self._is_shown():
            self._layer = self._viewer.add_shapes(name="support", ndim=2, units=image.units[-2:])
            self._layer.events.data.connect(self._on_data)
        layer = self._layer
        layer.scale, layer.translate = image.scale[-2:], image.translate[-2:]
        layer.units = image.units[-2:]
        self._drawing = True
        layer.data = []
        layer.add_ellipses(
            np.array([[y, x], [radius, radius]], float),
            face_color="transparent",
            edge_color="cyan",
            edge_width=radius / 40,
        )
        self._drawing = False
        layer.mode = "select"
        self._viewer.layers.move(self._viewer.layers.index(layer), len(self._viewer.layers))

    def _follow_field(self) -> None:
        if disc := self._typed():
            self.show(*disc)

    def _on_data(self, event: Any) -> None:
        # napari is still in the middle of the drag, and would miss the shape if it were redrawn.
        if not self._drawing and event.action in ("added", "changed", "removed"):
            QTimer.singleShot(0, self._follow_circle)

    def _follow_circle(self) -> None:
        """The newest shape counts, and one that was stretched becomes round again."""
        if not self._layer.data:
            self._field.clear()
            return
        corners = self._layer.data[-1]
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
        disc = np.round([*corners.mean(axis=0), max(sides.mean() / 2, 1)], 1)
        self._field.setText(",".join(f"{number:g}" for number in disc))
        self.show(*disc)
