"""The flags that say what to learn, shared by the commands that train."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from streamstyle.errors import InputError

from .reading import Command


def training_options(command: Command) -> Command:
    """Passes `label`, `group` (None unless given) and `model`, which has no classifier yet.

    It goes below `@input_options`, whose flags also apply to the reference.
    """

    @click.option("--label", default="sex", help="The manifest column to learn: two or more classes.")
    @click.option("--group", metavar="COLUMN", help="The column that tells people apart.  [default: subject]")
    @click.option("--action", default="walk", help="Use the clips of this action, and its bundled reference.")
    @click.option(
        "--measure",
        default="resection",
        help="How people are compared with the reference: resection, or the paper's homology.",
    )
    @click.option(
        "--reference",
        type=click.Path(exists=True, path_type=Path),
        help="Your own clip of one repetition: 3D for resection, 2D or 3D for homology.",
    )
    @click.option(
        "--loops/--no-loops",
        default=None,
        help="Whether the action in --reference repeats without a pause.  [default: only walk and run]",
    )
    @wraps(command)
    def with_model(
        *args: Any, action: str, measure: str, reference: Path | None, loops: bool | None, **others: Any
    ) -> Any:
        from streamstyle.formats.reading import read_clip
        from streamstyle.learning.examples import plain
        from streamstyle.learning.references import reference_from_clip
        from streamstyle.learning.training import untrained_model

        if reference is None:
            return command(*args, model=untrained_model(action, measure), **others)
        clip = read_clip(reference, others["options"])
        try:
            cyclic = plain(action) in ("walk", "run") if loops is None else loops
            model = untrained_model(action, measure, reference_from_clip(clip, plain(action), cyclic))
        except InputError as error:
            raise InputError(f"{reference}: {error}") from error
        return command(*args, model=model, **others)

    return with_model
