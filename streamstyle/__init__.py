"""Real-time, view-invariant classification of action style from pose streams."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamstyle.engine.engine import Engine as Engine
    from streamstyle.errors import InputError as InputError
    from streamstyle.formats.reading import read_clip as read_clip
    from streamstyle.learning.scikit import StyleClassifier as StyleClassifier
    from streamstyle.learning.scikit import StyleFeatures as StyleFeatures
    from streamstyle.messages import Estimate as Estimate
    from streamstyle.messages import Frame as Frame
    from streamstyle.model.file import load_model as load_model
    from streamstyle.pose.cameras import film as film
    from streamstyle.pose.clip import Clip as Clip
    from streamstyle.transport.publisher import Publisher as Publisher
    from streamstyle.transport.subscriber import Subscriber as Subscriber

# Imported on first use: a tracker or consumer should not wait for Numba.
_HOMES = {
    "Clip": "pose.clip",
    "Engine": "engine.engine",
    "Estimate": "messages",
    "Frame": "messages",
    "InputError": "errors",
    "Publisher": "transport.publisher",
    "StyleClassifier": "learning.scikit",
    "StyleFeatures": "learning.scikit",
    "Subscriber": "transport.subscriber",
    "film": "pose.cameras",
    "load_model": "model.file",
    "read_clip": "formats.reading",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("streamstyle")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamstyle' has no attribute {name!r}")
    return getattr(import_module(f"streamstyle.{_HOMES[name]}"), name)
