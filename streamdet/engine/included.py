"""Puts the fields of `output.include` into alerts."""

from streamdet.core.outcomes import Alert
from streamdet.core.records import Batch, Ints


def with_records(alerts: list[Alert], batch: Batch, rows: Ints) -> list[Alert]:
    """The alerts of these rows of the batch, changed in place."""
    if batch.copy is not None:
        for alert, record in zip(alerts, batch.copy(rows), strict=True):
            alert.record = record
    return alerts
