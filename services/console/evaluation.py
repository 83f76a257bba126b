"""An evaluation's tables in a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from streamstyle.evaluation.tables import Table
from streamstyle.formats.text import printable

UNBOUNDED = 400  # columns, where the output is not a terminal


def print_evaluation(summary: str, tables: Iterable[Table], notes: Iterable[str]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNBOUNDED
    console.print(printable(summary))
    for table in tables:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for place, name in enumerate(table.header):
            grid.add_column(Text(printable(name)), justify="right" if place else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print(f"\n{table.title}", style="bold")
        console.print(grid)
    for note in notes:
        console.print(f"\n{printable(note)}")
