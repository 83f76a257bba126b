"""What goes into the engine and what comes out. The fields are those of the wire protocol."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from streamstyle.errors import InputError
from streamstyle.pose.skeletons import locate_joints

State = Literal["warming_up", "no_action", "uncertain", "decided"]
NestedJoints = list[list[list[float | None] | None]]


class Frame(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The people that one tracker saw at one time.

    >>> Frame.of(0.04, np.ones((1, 17, 2)), "coco17", ids=[7]).ids
    (7,)
    """

    v: Literal[1]
    t: float | None = None
    skeleton: str | tuple[str, ...] | None = None
    joints: bytes | NestedJoints | None = None
    ids: tuple[int | str, ...] | None = None
    seq: int | None = None
    size: tuple[float, float] | None = None
    recorded: bool | None = None
    end: bool | None = None
    tracker: str | None = None
    missed: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] | None = None

    @classmethod
    def of(
        cls,
        t: float,
        joints: ArrayLike,
        skeleton: str | Sequence[str],
        *,
        ids: Iterable[object] | None = None,
        size: tuple[float, float] | None = None,
        seq: int | None = None,
        recorded: bool | None = None,
        tracker: str | None = None,
    ) -> "Frame":
        """Makes a frame from an array of (people, joints, 2 or 3), or (joints, 2 or 3) for one person."""
        skeleton = skeleton if isinstance(skeleton, str) else tuple(map(str, skeleton))
        count = locate_joints(skeleton)[0] if isinstance(skeleton, str) else len(skeleton)
        return cls(
            1,
            float(t),
            skeleton,
            _pack_joints(joints, count),
            None if ids is None else tuple(map(_plain_id, ids)),
            seq,
            None if size is None else (float(size[0]), float(size[1])),
            recorded,
            tracker=tracker,
        )


END = Frame(1, end=True)


def _plain_id(person: object) -> int | str:
    """Converts a tracker's id, which may be a NumPy integer or a whole float, to an int or a str."""
    if isinstance(person, int | float | np.number) and float(person).is_integer():
        return int(person)
    return str(person)


def _pack_joints(joints: ArrayLike, count: int) -> bytes:
    """Packs x, y and confidence as little-endian float32. The confidence is 1 where none is given."""
    try:
        array = np.asarray(joints, "<f4")
    except (TypeError, ValueError) as error:
        raise InputError(f"joints must be an array of numbers: {error}", "joints") from error
    if array.size and (array.ndim not in (2, 3) or array.shape[-1] not in (2, 3)):
        raise InputError(f"joints must be people x joints x (2 or 3), not {array.shape}", "joints")
    if array.size and array.shape[-2] != count:
        raise InputError(f"the skeleton has {count} joints, not {array.shape[-2]}", "joints")
    if array.size and array.shape[-1] == 2:
        array = np.concatenate([array, np.ones_like(array[..., :1])], axis=-1)
    return array.tobytes()


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """What the models of one set of classes say of a track. The fields are as in an Estimate."""

    state: State
    reason: str | None
    label: str | None
    probability: dict[str, float] | None
    classifiers: dict[str, dict[str, float]] | None


class Tally(TypedDict):
    """What a track adds to a count of its classes. `counting/shares.py` explains it."""

    votes: dict[str, float]  # each averages 1 over the people of its class, and 0 over the rest
    spread: float  # the standard deviation of a vote within a class
    threshold_doubt: float  # that of the error which all of this source's votes share
    separation_doubt: float  # that of their scale
    mix: dict[str, float]  # the shares at which an error of scale does not matter


class Estimate(msgspec.Struct, frozen=True, gc=False):
    """What is known of one track so far: a statistical guess at a label, not a person's identity."""

    v: int
    source: str
    track: str
    t: float
    seq: int
    box: tuple[float, float, float, float]
    state: State
    reason: str | None
    label: str | None
    probability: dict[str, float] | None
    classifiers: dict[str, dict[str, float]] | None
    action: str | None
    phase: float | None
    repetitions: int
    actions: dict[str, int]
    model: str
    final: bool
    start: float | None = None
    calibrated: bool = False
    cadence: float | None = None
    answers: dict[str, Verdict | None] | None = None
    shed: bool = False  # an overloaded service closed the track
    tally: Tally | None = None  # only on a final estimate that has evidence

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.state, self.reason, self.label, self.probability, self.classifiers)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, for `json.dumps` or a table."""
        return dict(msgspec.to_builtins(self))


class Detail(msgspec.Struct, frozen=True, gc=False):
    """A track's recent alignment, oldest sample first, against the action that it matches or last matched.

    `costs` has a row for each sample and a column for each reference phase; `path` is the column that each
    sample is aligned to, or -1. `sample` numbers the newest row, so that successive messages can be joined.
    """

    v: int
    source: str
    track: str
    t: float
    action: str
    sample: int
    costs: list[list[float]]
    path: list[int]
