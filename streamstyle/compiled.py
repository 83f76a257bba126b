"""How hot loops are compiled.

Kernels allocate nothing: their state and scratch space are NumPy records, so reference counting is off and
passing state costs one pointer. Each module lists the record fields that it needs, and the engine joins the lists.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import CPUDispatcher

Record = Any
Fields = list[tuple[Any, ...]]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Not "nnan" or "ninf": NaN marks a missing joint.
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}


def _cache_folder() -> str:
    """Named by all the kernels' source, since Numba misses an edit to a function called from another file."""
    package = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"streamstyle.compiled" in source or path.name == "joints.py":
            digest.update(source)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return str(Path(numba.config.CACHE_DIR or user_cache / "streamstyle", digest.hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Compiled once for each set of types. Numba's default is again for each constant that a caller passes."""

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def scalars(kind: str, names: str) -> Fields:
    return [(name, kind) for name in names.split()]


def kernel(function: Function) -> Function:
    """A compiled function that only other kernels can call."""
    return cast(
        Function, _Kernel(function, targetoptions={"nopython": True, "no_cpython_wrapper": True, **_OPTIONS})
    )


def inline(function: Function) -> Function:
    """A compiled function that always melts into its caller's loop."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A function that only strings large kernels together. It is pasted into its caller, because Numba compiles
    every callee again at each level of calls."""
    return cast(Function, numba.njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function))


def entry(function: Function) -> Function:
    """A kernel that Python calls. It is kept on disk, if there is anywhere to write."""
    compiled = numba.njit(**_OPTIONS)(function)
    default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    numba.config.CACHE_DIR = default
    return cast(Function, compiled)


def as_python(function: Function) -> Function:
    """A kernel's own source, for Python to call where speed does not matter."""
    return cast(Function, cast(Any, function).py_func)


def is_cached() -> bool:
    return any(Path(_CACHE_FOLDER).glob("*/*advance*.nbc"))
