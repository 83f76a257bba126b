"""This project's own clips: `joints`, `names`, `fps` and perhaps `confidence` and `tracker`, saved by NumPy."""

from pathlib import Path

import numpy as np

from streamstyle.errors import InputError
from streamstyle.formats.keypoints import Keypoints
from streamstyle.formats.text import check_size

ARRAYS = ("joints", "names", "fps", "confidence", "tracker")


def read_npz(path: Path) -> Keypoints:
    try:
        with path.open("rb") as handle, np.load(handle) as file:
            check_size(sum(member.file_size for member in file.zip.infolist()))
            if "joints" not in file:
                raise InputError(
                    "it is a zip archive, but not a clip with an array called 'joints'. "
                    "Save a spreadsheet as CSV, and unpack an archive"
                )
            arrays = {name: file[name] for name in ARRAYS if name in file}
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have their own
        if "allow_pickle" in str(error):
            raise InputError("it holds Python objects: save 'names' as np.array(names, str)") from error
        raise InputError(f"its arrays cannot be read ({error!r:.100})") from error
    joints, names, confidence = arrays["joints"], arrays.get("names"), arrays.get("confidence")
    if joints.ndim != 3 or joints.shape[2] not in (2, 3) or joints.dtype.kind not in "fiu":
        raise InputError(f"'joints' must be numbers, frames x joints x (2 or 3), not {joints.shape}")
    if names is not None and names.shape not in ((), joints.shape[1:2]):
        raise InputError(f"it has {joints.shape[1]} joints, but 'names' has the shape {names.shape}")
    if confidence is not None and confidence.dtype.kind not in "fiub":
        raise InputError("'confidence' must be numbers")
    fps = arrays.get("fps")
    if fps is not None and (fps.size != 1 or fps.dtype.kind not in "fiu" or not fps.item() > 0):
        raise InputError("'fps' must be one number above zero")
    tracker = arrays.get("tracker")
    if tracker is not None and (tracker.size != 1 or tracker.dtype.kind not in "US"):
        raise InputError("'tracker' must be one name, such as 'mediapipe'")
    skeleton = None if names is None else names.astype(str).tolist()
    return Keypoints(
        joints.astype(np.float32, copy=False),
        tuple(skeleton) if isinstance(skeleton, list) else skeleton,
        confidence=None if confidence is None else confidence.astype(np.float32, copy=False),
        fps=None if fps is None else float(fps.item()),
        space="standard",
        tracker=None if tracker is None else tracker.astype(str).item(),
    )
