"""Notices when nearly all records are rejected, which means that the settings are wrong."""

import logging
import time

from streamdet.errors import UsageError
from streamdet.kafka.claim import Intake

log = logging.getLogger(__name__)

_LEAST_USABLE_SHARE = 0.05
_WINDOW = 1000
_FEWEST_TO_JUDGE = 20
_QUIET_S = 2.0
_WINDOW_S = 30.0


class RejectWatch:
    """Judges records a window at a time. A new job is on probation until enough are usable."""

    def __init__(self) -> None:
        self.intake = Intake()
        self.on_probation = True
        """Nothing may be committed."""
        self.complaint: str | None = None
        self._count = 0
        self._changed_s = self._began_s = time.monotonic()

    def judge(self, *, is_last: bool = False) -> None:
        """`is_last` means that no more records will come, so even a few must decide."""
        now_s = time.monotonic()
        rejected = len(self.intake.rejects)
        count = self.intake.usable + rejected
        is_failing = self.intake.usable < _LEAST_USABLE_SHARE * count
        if count != self._count:
            if self.on_probation and is_failing and not self._count:
                log.warning("No record is usable so far: %s", self.intake.commonest_reason())
            self._count, self._changed_s = count, now_s
        is_over = now_s - self._changed_s > _QUIET_S or now_s - self._began_s > _WINDOW_S
        is_enough = count >= _WINDOW or (count >= _FEWEST_TO_JUDGE and is_over)
        if self.on_probation and is_failing and (is_enough or is_last):
            raise UsageError(
                f"{rejected} of the first {count} records are unusable, so nothing was committed; "
                f"check input.format and input.fields: {self.intake.commonest_reason()}"
            )
        if count and not is_failing:
            self.on_probation = False
        if is_enough:
            self._complain(rejected, count, is_failing)
            self.intake, self._count, self._began_s = Intake(), 0, now_s

    def _complain(self, rejected: int, count: int, is_failing: bool) -> None:
        was_failing, self.complaint = self.complaint is not None, None
        if is_failing:
            reason = self.intake.commonest_reason()
            self.complaint = (
                f"rejecting nearly everything ({rejected} of {count} records): {reason}"
            )
            if not was_failing:
                log.error("The worker is %s", self.complaint)
        elif was_failing:
            log.info("Records are usable again")
