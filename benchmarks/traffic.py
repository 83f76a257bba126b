"""Messages for the service's benchmarks: simulated walkers, as a COCO-17 tracker would send them."""

from dataclasses import dataclass
from functools import cache

import msgpack
import numpy as np

from streamstyle.model.file import load_models
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film
from streamstyle.pose.skeletons import locate_joints

FPS = 30
WALKERS, WALK_SECONDS = 32, 40
END = msgpack.packb({"v": 1, "end": True})


@dataclass(frozen=True)
class Shape:
    people: int = 1
    nested: bool = False
    ids: bool = True
    missing: float = 0.0  # the share of joints
    recorded: bool = True


@cache
def walking_model():
    return next(model for model in load_models(()) if model.action == "walk")


@cache
def walkers():
    """(walkers, frames, 17, 3), each from a camera of its own."""
    model, rng = walking_model(), np.random.default_rng(0)
    count, used = locate_joints("coco17")
    joints = np.zeros((WALKERS, WALK_SECONDS * FPS, count, 3), "<f4")
    for seed, walker in enumerate(joints):
        clip = simulate_walker(model, model.classes[seed % 2], seconds=WALK_SECONDS + 1, fps=FPS, seed=seed)
        seen = film(clip, View.random(rng)).packed()[: len(walker)]
        walker[:] = seen[:, :1]  # the face
        walker[:, used] = seen
    return joints


def topic(source):
    return b"pose/cam%d/" % source


def stream(shape, source, frames, origin=0.0):
    """The bodies of one source's messages."""
    scene = walkers()[(source + np.arange(shape.people)) % WALKERS, :frames].swapaxes(0, 1).copy()
    scene[..., 0] += 600 * np.arange(shape.people)[:, None]
    scene[np.random.default_rng(source).random(scene.shape[:-1]) < shape.missing] = 0
    fields = {"v": 1, "skeleton": "coco17"}
    if shape.ids:
        fields["ids"] = list(range(shape.people))
    if shape.recorded:
        fields["recorded"] = True
    pack = msgpack.Packer().pack
    return [
        pack(
            {
                **fields,
                "t": origin + seq / FPS,
                "seq": seq,
                "joints": (seen.tolist if shape.nested else seen.tobytes)(),
            }
        )
        for seq, seen in enumerate(scene)
    ]


def interleaved(shape, sources, frames):
    """(topic, body) in the order that this many cameras at once would send them."""
    streams = [[(topic(source), body) for body in stream(shape, source, frames)] for source in range(sources)]
    return [message for instant in zip(*streams, strict=True) for message in instant]
