"""Finds joints, times, ids and other fields by the names that tables and JSON give them, and parses their cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import numpy as np

from streamstyle.formats.options import MAX_IMAGE_SIDE
from streamstyle.formats.text import canonical
from streamstyle.pose.joints import Floats
from streamstyle.pose.skeletons import name_key

Value = TypeVar("Value")
_UNIT = re.compile(r"(?i)\s*[(\[][a-z ]{2,}[)\]]$|\s*[(\[]m[)\]]$|[_ ](px|pixels?|norm|normalized|[cm]?m)$")
_POSITION = re.compile(r"(?i)[\W_]*(position|pos|coord)?[\W_]*$")


def _spellings(kinds: str, endings: str = "-") -> list[str]:
    """Joins each kind to each ending, where `-` is no ending."""
    return [kind + ending.strip("-") for ending in endings.split() for kind in kinds.split()]


# The names of each field, best first.
FRAME = [*_spellings("frame", "- id index idx number num no nr count s"), *_spellings("image", "id name -")]
PERSON = [*_spellings("track tracking person body pose skeleton", "id index idx"), "person", "track", "id"]
JOINT = [
    *_spellings("landmark joint keypoint bodypart marker kp lm point part", "name - type id index idx"),
    "name",
]
CONFIDENCE = _spellings("visibility confidence conf score likelihood probability prob visible vis c v s p")
FPS = ["fps", "framerate"]
WIDTH = _spellings("image img frame video", "width w")
HEIGHT = _spellings("image img frame video", "height h")

_UNITS = {
    1.0: "s sec secs second seconds",
    1e-3: "ms msec millis milliseconds",
    1e-6: "us usec micros microseconds",
    1e-9: "ns nsec nanoseconds",
}
_TIMES = _spellings("t time timestamp frametime videotime relativetime elapsed elapsedtime datetime")
# Each name of a time field, and the seconds in its unit if the name says.
TIME: dict[str, float | None] = {
    **{time + word: unit for time in _TIMES for unit, words in _UNITS.items() for word in words.split()},
    **dict.fromkeys([*_TIMES, "ts"]),
    "seconds": 1.0,
    "milliseconds": 1e-3,
    "ms": 1e-3,
}


class Fields:
    """Finds fields by meaning among the names that a file has."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {name_key(name): name for name in reversed(list(names))}

    def find(self, spellings: Iterable[str]) -> str | None:
        return next((self._names[name] for name in spellings if name in self._names), None)


class Point(NamedTuple):
    """The columns of one joint. In a long table, those of whichever joint a row is."""

    name: str
    x: int
    y: int
    z: int | None
    confidence: int | None


def find_points(columns: Sequence[str]) -> list[Point]:
    """Finds every `nose_x`, `NoseX`, `x_nose` or `x0` that has its y."""
    bare = [_UNIT.sub("", name.strip()[:200]) for name in columns]
    index: dict[tuple[str, int], int] = {}  # by a name, and how often it came before
    counts = Counter[str]()
    for at, key in enumerate(map(name_key, bare)):
        index[key, counts[key]] = at
        counts[key] += 1
    points = []
    for (key, repeat), at in index.items():
        if key.endswith("x") and (key[:-1] + "y", repeat) in index:
            before, after, name = key[:-1], "", re.sub(r"(?i)x[\W_]*$", "", bare[at])
        elif key.startswith("x") and ("y" + key[1:], repeat) in index:
            before, after, name = "", key[1:], re.sub(r"(?i)^[\W_]*x[\W_]*", "", bare[at])
        else:
            continue
        scores = (index.get((before + word + after, repeat)) for word in CONFIDENCE)
        confidence = next((score for score in scores if score is not None), None)
        y, z = index[f"{before}y{after}", repeat], index.get((f"{before}z{after}", repeat))
        points.append(Point(_POSITION.sub("", name, count=1), at, y, z, confidence))
    return points


def clock_seconds(text: str) -> float:
    """Reads seconds from `01:02:03.5` or an ISO date and time. Raises ValueError."""
    text = text.strip().replace(",", ".")
    if re.fullmatch(r"\d+(:\d+){1,2}(\.\d*)?", text):
        return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.split(":"))))
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def person_name(value: object) -> str:
    """Returns an id as text, the same for `1`, `1.0` and `[1]`, and empty where there is none."""
    if isinstance(value, list):
        value = value[0] if len(value) == 1 and not isinstance(value[0], list) else None
    text = "" if value is None else re.sub(r"(?<=\d)[.,]0+$", "", canonical(str(value)))
    return "" if text.lower() == "nan" else text


def convert_each(convert: Callable[[str], Value], cells: list[str]) -> list[Value]:
    """Converts each distinct cell once."""
    converted = {cell: convert(cell) for cell in dict.fromkeys(cells)}
    return list(map(converted.__getitem__, cells))


def frame_numbers(cells: list[str]) -> Floats | None:
    """Reads cells such as `12`, `12.0` or `frame_0012.jpg`. Returns None if the cells hold no numbers."""
    numbers = np.array(convert_each(_frame_number, cells))
    return numbers if np.isfinite(numbers).any() else None


def _frame_number(cell: str) -> float:
    if re.fullmatch(r"\d{1,15}|\d(\.\d+)?[eE]\+?\d\d?", cell):
        return float(cell)
    whole = re.sub(r"(?<=\d)[,.\s'](?=\d{3}\b)", "", person_name(cell[-200:]))
    digits = re.findall(r"(?:^-)?\d{1,18}", re.sub(r"\.[A-Za-z]\w*$", "", whole))
    return float(digits[-1]) if digits else np.nan


def image_size(width: float, height: float) -> tuple[float, float] | None:
    size = float(width), float(height)
    return size if all(1 <= side <= MAX_IMAGE_SIDE for side in size) else None
