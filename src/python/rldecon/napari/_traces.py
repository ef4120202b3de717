"""The plot of each label's light over time."""

from __future__ import annotations

from typing import Any

import numpy as np
from pyqtgraph import PlotWidget, mkColor

from ._outcome import Outcome

# More curves than this cannot be told apart, and make napari slow.
_MOST_LABELS = 100


class TracePlot(PlotWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(180)
        self.setLabel("left", "mean")

    def draw(self, outcome: Outcome, labels: Any) -> None:
        """Each curve has its label's colour in the layer `labels`."""
        described = outcome.report["outputs"]["traces"]
        numbers = described["label_numbers"]
        interval = outcome.interval
        times = np.multiply(outcome.frames, interval or 1)
        self.clear()
        self.setLabel("bottom", "seconds" if interval else "frame")
        many = len(numbers) > _MOST_LABELS
        self.setTitle(f"The first {_MOST_LABELS} of {len(numbers)} labels" if many else None)
        for channel in outcome.arrays["traces"].reshape(-1, len(times), len(numbers)):
            for number, trace in zip(numbers[:_MOST_LABELS], channel.T, strict=False):
                colour = mkColor([int(255 * part) for part in labels.colormap.map(number)])
                dots = {"symbol": "o", "symbolBrush": colour} if len(times) == 1 else {}
                self.plot(times, trace, pen=colour, name=str(number), connect="finite", **dots)
        self.show()
