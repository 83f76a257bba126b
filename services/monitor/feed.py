"""Keeps the board current, as an ordinary consumer that asks only for what its viewers are looking at."""

import asyncio
from time import monotonic

from streamstyle.messages import Detail, Estimate
from streamstyle.transport.status import Status
from streamstyle.transport.subscriber import Message, Subscriber

from .board import Board
from .viewer import Viewer

TICK_SECONDS = 0.015
UNWATCHED_TICK_SECONDS = 0.2
SILENT_SECONDS = 3.0  # three statuses
RESTING_SECONDS = 2.0  # a page that has not asked for this long is hidden or stalled


class Feed:
    def __init__(self, subscriber: Subscriber) -> None:
        self.board = Board()
        self.viewers: set[Viewer] = set()
        self._subscriber = subscriber
        self._heard = monotonic()
        self._watching: set[Viewer] = set()
        self._topics: set[str] = set()

    @property
    def silence(self) -> str:
        return "" if self.board.status else self._subscriber.silence()

    async def run(self) -> None:
        """Until cancelled. Raises InputError if the service refuses our keys."""
        while True:
            self._follow_viewers()
            if self._drain():
                await asyncio.sleep(TICK_SECONDS if self._watching else UNWATCHED_TICK_SECONDS)
            else:
                await asyncio.sleep(0)

    def _drain(self) -> bool:
        """Take messages for a tick at most, so that a flood cannot starve the pages. True if none are left."""
        started = monotonic()
        while (now := monotonic()) < started + TICK_SECONDS:
            message = self._subscriber.receive(0)
            if message is None:
                if now - self._heard > SILENT_SECONDS:
                    self.board.clear()
                return True
            self._heard = now
            self._take(message, now)
        return False

    def _take(self, message: Message, now: float) -> None:
        if isinstance(message, Estimate):
            track = self.board.take_estimate(message, now)
            if track and message.final:
                for viewer in self._watching:
                    viewer.note_closed(track)
        elif isinstance(message, Status):
            self.board.take_status(message, now)
        elif isinstance(message, Detail):
            self.board.take_detail(message)
        else:
            self.board.take_frame(message.source, message.frame, now)

    def _follow_viewers(self) -> None:
        watching = {viewer for viewer in self.viewers if monotonic() - viewer.asked < RESTING_SECONDS}
        for viewer in self._watching - watching:
            viewer.rest()
        topics = {topic for viewer in watching for topic in viewer.topics()}
        for topic in topics - self._topics:
            self._subscriber.subscribe(topic)
        for topic in self._topics - topics:
            self._subscriber.unsubscribe(topic)
        self._watching, self._topics = watching, topics
