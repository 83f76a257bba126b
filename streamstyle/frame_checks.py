"""What a frame must satisfy. The engine refuses anything else, and a Publisher says so before it sends."""

from streamstyle.errors import InputError
from streamstyle.limits import MAX_PEOPLE
from streamstyle.names import check_name

JOINT_BYTES = 12  # x, y and confidence as float32
MAX_TIME = 1e12  # seconds; a later timestamp is in another unit, and float64 would blur its frames


def check_crowd(people: int) -> None:
    if people > MAX_PEOPLE:
        raise InputError(f"{people} people in a frame; the limit is {MAX_PEOPLE}", "too_many_people")


def checked_size(size: tuple[float, float]) -> tuple[float, float]:
    if not (1 < size[0] < 1e6 and 1 < size[1] < 1e6):
        raise InputError(f"size must be the image's width and height in pixels, not {size}", "size")
    return size


def checked_ids(ids: tuple[int | str, ...]) -> list[str]:
    names = []
    for person in ids:
        if isinstance(person, str):
            check_name(person, "the id")
        names.append(str(person))
    if len(names) > 1 and len(set(names)) < len(names):
        raise InputError("two people in a frame have the same id", "ids")
    return names
