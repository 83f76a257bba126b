"""Many cameras at 30 frames a second of real time, spread evenly over each frame's interval."""

import time

import msgpack
import numpy as np

from .traffic import FPS, stream, topic

STEP = 0.0005  # seconds between looks at the clock
STAGGER = 6  # frames over which cameras start, so that their estimates are not all due at once


class Cameras:
    def __init__(self, shape, count, seconds):
        frames = seconds * FPS
        self.count, self.frames = count, frames
        self.origins = np.random.default_rng(0).uniform(0, 1000, count)
        self.messages = [
            (topic(source), body)
            for source in range(count)
            for body in stream(shape, source, frames, self.origins[source])
        ]
        starts = np.arange(count) / count + np.arange(count) % STAGGER
        due = ((starts[:, None] + np.arange(frames)) / FPS).ravel()
        self._order = np.argsort(due)
        self._due = due[self._order]
        self.messages = [self.messages[index] for index in self._order]

    def play(self, rig):
        """Returns when each (source, frame) was sent, and the time and parts of all that came back."""
        sent, received, done = np.zeros(len(self._due)), [], 0
        began = time.perf_counter()
        while (now := time.perf_counter() - began) < self._due[-1] + 0.2 or done < len(sent):
            stop = min(int(self._due.searchsorted(now)), done + 200)
            sent[self._order[done:stop]] = now
            rig.send(self.messages[done:stop])
            done = stop
            parts = rig.drain()
            if parts:
                received.append((time.perf_counter() - began, parts))
            elif done == len(sent) or self._due[done] > now:
                time.sleep(STEP)
        self.worst_delay = float(np.max(sent[self._order] - self._due))
        return sent.reshape(self.count, self.frames), received

    def latencies(self, sent, received):
        """(seconds from the start, seconds from the frame being sent to its estimate arriving) for each."""
        pairs = []
        for arrived, parts in received:
            for name, body in zip(parts[::2], parts[1::2], strict=True):
                if name.startswith(b"estimate/") and not (message := msgpack.unpackb(body)).get("final"):
                    source = int(name.split(b"/")[1].removeprefix(b"cam"))
                    pairs.append(
                        (arrived, arrived - sent[source, round((message["t"] - self.origins[source]) * FPS)])
                    )
        return np.array(pairs).T
