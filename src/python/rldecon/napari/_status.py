"""The text under the button, which says how a run ended."""

from __future__ import annotations

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from .._errors import Cancelled, Error
from ._task import Task
from ._wording import choices_in

# White on dark red stands out in napari's light theme and in its dark one.
ALARM = "background: #a01c1c; color: white; border-radius: 3px;"


def plain_label() -> QLabel:
    label = QLabel(wordWrap=True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def headline(task: Task) -> tuple[str, bool]:
    """And whether it tells of a failure."""
    if isinstance(task.error, Cancelled):
        return "Cancelled.", False
    if task.outcome is None:
        kind = "Error" if isinstance(task.error, Error) else type(task.error).__name__
        return f"{kind}: {task.error}", True
    report = task.outcome.report
    failed = f", but {n} frames failed" if (n := report["counts"]["failed"]) else ""
    return f"Done in {report['seconds']['total']:.1f} s{failed}. {choices_in(report)}", bool(failed)
