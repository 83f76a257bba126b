"""What consumers get on request: the welcome, current estimates, and tracks' details.

Each costs time in proportion to the tracks, and anyone can ask. So each has an allowance of the service's
time, and waits or is left out when that is spent.
"""

import math
from time import monotonic

from streamstyle.engine.engine import Engine
from streamstyle.messages import Estimate
from streamstyle.transport.topics import DETAIL, ESTIMATE

from .outlet import Joiners, Outlet, track_topic

RECENT_SAMPLES, FINISHED_SAMPLES = 8, 64  # rows of a detail


class Allowance:
    """A share of the time, which can be saved up for a second."""

    def __init__(self, share: float) -> None:
        self._share = share
        self.opens = -math.inf

    def spend(self, started: float) -> None:
        self.opens = max(self.opens, started - 1) + (monotonic() - started) / self._share


class Extras:
    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._owed: set[bytes] = set()
        self._current, self._details = Allowance(0.1), Allowance(0.2)

    @property
    def due(self) -> float:
        """When `send_current` next has work to do."""
        return self._current.opens if self._owed else math.inf

    def note(self, joiners: Joiners) -> None:
        self._owed |= joiners.estimates
        if len(self._owed) > 64:  # everything is quicker to send than to sift
            self._owed = {ESTIMATE}

    def send_current(self, engine: Engine) -> None:
        if self.due <= (started := monotonic()):
            prefixes, self._owed = tuple(self._owed), set()
            self._outlet.send_estimates(
                [each for each in engine.current() if track_topic(ESTIMATE, each).startswith(prefixes)]
            )
            self._current.spend(started)

    def send_details(self, engine: Engine, estimates: list[Estimate]) -> None:
        """A watched track's detail goes out with each of its estimates."""
        for estimate in estimates:
            if self._details.opens > (started := monotonic()):
                return
            if not estimate.final and track_topic(DETAIL, estimate).startswith(self._outlet.detail_prefixes):
                # An action that does not loop is recognised only after its end, so its path lies further back.
                samples = FINISHED_SAMPLES if estimate.phase == 1 else RECENT_SAMPLES
                if detail := engine.detail(estimate.source, estimate.track, samples):
                    self._outlet.send_detail(detail)
                self._details.spend(started)
