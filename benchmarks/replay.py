"""`replay --speed max` and the reading of recordings, against the socket loop and the parser alone.

Both senders feed the bare receiving loop. Start-up is left out: the command runs in this process.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import msgpack
import msgspec
import numpy as np
from streamstyle.services.commands.replay import replay

from streamstyle.formats.recording import RecordingWriter, read_recording
from streamstyle.messages import Frame
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.pose.skeletons import locate_joints

from .rig import bare, bare_loop
from .tables import print_table
from .timing import best_times
from .traffic import FPS, Shape, interleaved, walkers

SOURCES, FRAMES, BATCH = 200, 1000, 256


def microseconds(work):
    """For each frame: this thread's CPU time, and wall time."""
    (times,) = best_times(work, clock=lambda: (time.thread_time(), time.perf_counter()))
    return times / (SOURCES * FRAMES) * 1e6


def delivered(count, send):
    with bare(bare_loop, count) as rig:
        return microseconds(lambda: (send(rig), rig.until(b"done/")))


def replayed(path, count):
    return delivered(
        count, lambda rig: replay([str(path), "--to", rig.frames, "--speed", "max"], standalone_mode=False)
    )


def exhaust(items):
    for _ in items:
        pass


def main():
    messages = interleaved(Shape(), SOURCES, FRAMES)
    frames = [(topic[5:-1].decode(), msgspec.msgpack.decode(body, type=Frame)) for topic, body in messages]
    maps = [(topic, msgpack.unpackb(body)) for topic, body in messages]
    pack = msgpack.Packer().pack
    with tempfile.TemporaryDirectory() as folder:
        recording, clip, plain = (Path(folder) / name for name in ("all.rec", "walk.npz", "plain.msgpack"))
        with closing(RecordingWriter(recording)) as writer:
            for start in range(0, len(frames), BATCH):
                writer.write(frames[start : start + BATCH])
        plain.write_bytes(b"".join(body for _, body in messages))
        walk = walkers()[0, :FRAMES][:, locate_joints("coco17")[1], :2]
        np.savez(clip, joints=np.tile(walk, (SOURCES, 1, 1)), names=JOINT_NAMES, fps=FPS)

        def parse():
            with plain.open("rb") as file:
                exhaust(msgpack.Unpacker(file))

        raw = delivered(len(messages), lambda rig: rig.send(messages))
        packing = delivered(len(maps), lambda rig: rig.send((topic, pack(fields)) for topic, fields in maps))
        senders = [
            ("`replay` of a recording", replayed(recording, len(frames) + SOURCES)),
            ("`replay` of a clip", replayed(clip, len(frames) + 1)),
        ]
        timings = [
            *((name, times, "msgpack and the socket", packing) for name, times in senders),
            *((name, times, "the socket, with ready bytes", raw) for name, times in senders),
            (
                "reading a recording",
                microseconds(lambda: exhaust(read_recording(recording))),
                "`msgpack.Unpacker`",
                microseconds(parse),
            ),
        ]
    rows = [
        (
            name,
            against,
            *(f"{ours:.2f} ({ours / theirs:.1f}x)" for ours, theirs in zip(times, base, strict=True)),
        )
        for name, times, against, base in timings
    ]
    print_table(("Path", "Against", "CPU, µs a frame", "Wall"), rows)


if __name__ == "__main__":
    main()
