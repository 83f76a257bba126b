"""How hot loops are compiled.

Kernels never allocate on the heap, so reference counting is off. State that outlives a call is a `Record`: a
class whose annotated fields become a NumPy dtype, and which a kernel receives as one pointer. Scratch space comes
from the stack, through `local` and `local_array`, so a kernel's signature holds only its inputs and outputs.
"""

import contextlib
import hashlib
import logging
import math
import os
import pickle
import re
import secrets
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.extending import intrinsic, typeof_impl
from numba.np.arrayobj import populate_array

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKSUM_BYTES = 32
_OPTIONS = {
    "_nrt": False,
    "nogil": True,
    "error_model": "numpy",
    # Not "nnan" or "ninf": NaN marks a missing joint.
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_OPTIONS}


class _RecordClass(type):
    """Lets Numba recognise a Record class, so that a kernel can name one."""


class Record(metaclass=_RecordClass):
    """A field is a float, int, bool or other Record, unless `field` gives it another NumPy type."""

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        kinds = {name: vars(cls).get(name, kind) for name, kind in cls.__annotations__.items()}
        cls.dtype = np.dtype([(name, getattr(kind, "dtype", kind)) for name, kind in kinds.items()], True)

    @classmethod
    def zeros(cls, *shape: int) -> Any:
        """An array of these records."""
        return np.zeros(shape, cls.dtype)


def field(kind: str, *shape: int) -> Any:
    """A Record's field of this NumPy type: an array, if it has a shape."""
    return np.dtype((kind, shape))


@typeof_impl.register(_RecordClass)  # type: ignore[untyped-decorator]
def _type_of_record_class(kind: type[Record], _: object) -> Any:
    return numba.types.DType(numba.from_dtype(kind.dtype))


def _stack_memory(builder: Any, size: int, pointer_type: Any) -> Any:
    with builder.goto_entry_block():
        memory = builder.alloca(ir.IntType(8), size)
        memory.align = 64
    return builder.bitcast(memory, pointer_type)


if TYPE_CHECKING:
    AnyRecord = TypeVar("AnyRecord", bound=Record)

    def local(kind: type[AnyRecord]) -> AnyRecord: ...
    def local_array(shape: tuple[int, ...], kind: type[np.generic]) -> Any: ...
    def call(address: int, *records: Record) -> None: ...

else:

    @intrinsic
    def local(_, kind):
        """An uninitialised record on the kernel's stack. It must not be returned."""

        def build(context, builder, signature, _):
            return _stack_memory(builder, kind.dtype.size, context.get_value_type(kind.dtype))

        return kind.dtype(kind), build

    @intrinsic(prefer_literal=True)
    def local_array(_, shape, kind):
        """An array of zeros, of a constant shape, on the kernel's stack. It must not be returned."""
        sizes, array_type = (
            [size.literal_value for size in shape],
            numba.types.Array(kind.dtype, len(shape), "C"),
        )

        def build(context, builder, signature, _):
            array, item = context.make_array(array_type)(context, builder), kind.dtype.bitwidth // 8
            strides = [item * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
            constants = ([context.get_constant(numba.intp, n) for n in part] for part in (sizes, strides))
            data = _stack_memory(builder, item * math.prod(sizes), array.data.type)
            cgutils.memset(builder, data, context.get_constant(numba.intp, item * math.prod(sizes)), 0)
            return populate_array(array, data, *constants, item, None)._getvalue()

        return array_type(shape, kind), build

    @intrinsic
    def call(_, address, *records):
        """Call the function at an address from `address_of`."""

        def build(context, builder, signature, arguments):
            pointers = [builder.extract_value(arguments[1], index) for index in range(len(records))]
            function = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
            builder.call(builder.inttoptr(arguments[0], function.as_pointer()), pointers)
            return context.get_dummy_value()

        return numba.void(address, numba.types.StarArgTuple.from_types(records)), build


@cache
def _source_digest(source: Path) -> str:
    """Covers every module of the library that this one imports, since their kernels are compiled into its own."""
    text = source.read_bytes() if source.is_file() else b""
    imported = re.findall(r"(?m)^from streamstyle\.(\S+) import", text.decode())
    others = (Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py") for module in imported)
    return hashlib.sha256(text + "".join(map(_source_digest, others)).encode()).hexdigest()[:16]


def _cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return Path(numba.config.CACHE_DIR or user_cache / "streamstyle")


def can_cache(folder: Path | None = None) -> bool:
    """Whether compiled kernels can be saved."""
    folder = folder or _cache_root()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)


class _DiskCache(NullCache):  # type: ignore[misc]
    """One function's machine code: a file for each signature and kind of machine, which starts with its checksum.

    Numba's own cache cannot be read where it cannot be written, and a damaged file in it stops every start.
    """

    def __init__(self, function: Callable[..., Any], announces: bool = False) -> None:
        self.announces = announces
        self._name = function.__name__
        self._folder = _cache_root() / _source_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache first loads all of its implementations, and SciPy. These kernels link to none of them.
        with contextlib.suppress(OSError):
            data = self._path(signature, context.codegen()).read_bytes()
            if data[:CHECKSUM_BYTES] == hashlib.sha256(data[CHECKSUM_BYTES:]).digest():
                return CompileResult._rebuild(context, *pickle.loads(data[CHECKSUM_BYTES:]))
        if self.announces:
            when = "once" if can_cache(self._folder) else "at every start"
            _warn_once(f"Compiling kernels for this machine. This takes about a minute, {when}.")
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address of this process, so it cannot be cached")
        path, data = self._path(signature, result.codegen), dumps(result._reduce())
        partial = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(data).digest() + data)
            partial.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            advice = "set NUMBA_CACHE_DIR to a folder that can be written"
            _warn_once(f"Cannot save compiled kernels in {_cache_root()} ({error.strerror}): {advice}.")

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], numba.__version__, np.__version__
        key = hashlib.sha256(repr((signature, codegen.magic_tuple(), versions)).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{key}.nbc"


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Compiled once for each set of types. Numba's default is again for each constant that a caller passes."""

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def kernel(function: Function) -> Function:
    """A compiled function that only other kernels can call."""
    return cast(Function, _Kernel(function, targetoptions={"nopython": True, **_INTERNAL}))


def inline(function: Function) -> Function:
    """A kernel that is always inlined, so that it is optimised for the array shapes of each caller."""
    return cast(
        Function, _Kernel(function, targetoptions={"nopython": True, "forceinline": True, **_INTERNAL})
    )


def step(function: Function) -> Function:
    """A function that only strings large kernels together. It is pasted into its caller, because Numba compiles
    every callee again at each level of calls."""
    return cast(Function, numba.njit(inline="always", **_INTERNAL)(function))


def entry(function: Function) -> Function:
    """A kernel that Python calls. It is cached on disk."""
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = _DiskCache(function)
    return cast(Function, compiled)


@cache
def _compile_callback(function: Callable[..., None]) -> Any:
    records = [numba.from_dtype(kind.dtype) for kind in function.__annotations__.values() if kind]
    compiled = CFunc(function, (tuple(records), numba.void), {}, _OPTIONS)
    cast(Any, compiled)._cache = _DiskCache(function, announces=True)
    compiled.compile()
    return compiled


def address_of(function: Callable[..., None]) -> int:
    """Compile a function of Records, for kernels to `call`. A caller is compiled once, whichever it is given."""
    return int(_compile_callback(function).address)


def as_python(function: Function) -> Function:
    """A kernel's own source, for Python to call where speed does not matter."""
    return cast(Function, cast(Any, function).py_func)


def announce_compiling(function: Callable[..., Any]) -> None:
    """Have a large entry tell the user whenever it has to be compiled."""
    cast(Any, function)._cache.announces = True
