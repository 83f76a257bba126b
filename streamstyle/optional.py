"""Imports what only an optional part needs, or says how to install it."""

from importlib import import_module
from typing import Any

from streamstyle.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        advice = f"this needs the {extra} extra: pip install 'streamstyle[{extra}]'"
        if module in ("cv2", "rtmlib"):
            advice += ", and on a Linux server libgl1 and libglib2.0-0"
        raise InputError(f"{advice} ({error})") from error
