"""The service's figures and problems over the last minute, so that old trouble fades."""

from collections import deque
from typing import Any

from streamstyle.transport.status import Status

from ..console.wording import describe_problems, kind_of_problem

RECENT_SECONDS = 60.0
RATE_SECONDS = 0.5  # the first status of another consumer can come too soon to measure a rate over
KEPT_PROBLEMS = 40


def _totals(status: Status) -> dict[str, int]:
    frames = status.frames
    return {
        "rejected": sum(frames.rejected.values()),
        "lost": frames.lost,
        "skipped": frames.skipped,
        "refused": status.refused_people,
    }


class Health:
    """Of one run of the service. `status` is None while the service is not heard."""

    def __init__(self) -> None:
        self.status: Status | None = None
        self._heard = 0.0
        self._frame_rate: float | None = None
        self._recent: deque[Status] = deque()
        self._problems: dict[str, tuple[str, float]] = {}  # each with the time when last named

    def take(self, status: Status, now: float) -> None:
        self.status, self._heard, recent = status, now, self._recent
        if not recent:
            recent.append(status)
        elif (seconds := status.uptime - recent[-1].uptime) > RATE_SECONDS:
            self._frame_rate = (status.frames.taken - recent[-1].frames.taken) / seconds
            recent.append(status)
        while len(recent) > 1 and status.uptime - recent[0].uptime > RECENT_SECONDS:
            recent.popleft()
        problems = self._problems | {kind_of_problem(text): (text, now) for text in describe_problems(status)}
        newest = sorted(problems.items(), key=lambda item: -item[1][1])[:KEPT_PROBLEMS]
        self._problems = {kind: problem for kind, problem in newest if now - problem[1] <= RECENT_SECONDS}

    def describe(self) -> dict[str, Any]:
        """For the page. Each problem has the seconds since it ended, or 0 if it goes on."""
        status = self.status
        if status is None:
            return {"status": None}
        totals = _totals(status)
        before = _totals(self._recent[0]) if status.uptime > RECENT_SECONDS else dict.fromkeys(totals, 0)
        return {
            "status": status,
            "frame_rate": self._frame_rate,
            "totals": totals,
            "recent": {name: total - before[name] for name, total in totals.items()},
            "problems": [(text, round(self._heard - at)) for text, at in self._problems.values()],
        }
