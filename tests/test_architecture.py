"""Imports point one way, and the core knows nothing of sockets, clocks or threads."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# A part may import only those in the layers before its own.
LAYERS = [
    {"errors", "compiled"},
    {"limits", "optional", "reasons"},
    {"pose", "reports"},
    {"messages"},
    {"frames"},
    {"alignment", "reference", "linear", "decision", "video", "transport"},
    {"measures", "formats"},
    {"repetitions"},
    {"features", "classifiers"},
    {"model"},
    {"engine"},
    {"learning", "counting"},
    {"evaluation", "explanation"},
]
LEVEL = {part: level for level, layer in enumerate(LAYERS) for part in layer}
CORE = {
    "pose",
    "alignment",
    "measures",
    "repetitions",
    "features",
    "classifiers",
    "decision",
    "model",
    "engine",
}
OUTSIDE_WORLD = {"zmq", "socket", "time", "datetime", "threading", "asyncio", "subprocess", "click", "rich"}
LIBRARY = sorted(
    path for path in (ROOT / "streamstyle").rglob("*.py") if path != ROOT / "streamstyle/__init__.py"
)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "the library's imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "part", sorted({path.relative_to(ROOT).parts[1].removesuffix(".py") for path in LIBRARY})
)
def test_imports_point_down(part):
    own = [path for path in LIBRARY if path.relative_to(ROOT).parts[1].removesuffix(".py") == part]
    names = [name for path in own for name in imported(path)]
    used = {name[1] for name in names if name[0] == "streamstyle"} - {part}
    assert {other for other in used if LEVEL.get(other, len(LAYERS)) >= LEVEL[part]} == set()
    if part in CORE:
        assert used.isdisjoint({"transport", "formats", "video"})
        assert OUTSIDE_WORLD.isdisjoint(name[0] for name in names)
