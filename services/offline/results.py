"""Final estimates, a row for each track: as a table for people, and as CSV."""

import csv
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamstyle.explanation.wording import CAVEAT
from streamstyle.formats.text import printable, read_bytes, text_cell
from streamstyle.messages import Estimate
from streamstyle.reasons import reason_for

from ..console.wording import (
    describe_actions,
    describe_answers,
    describe_cadence,
    describe_probability,
    describe_reasons,
)

if TYPE_CHECKING:
    from streamstyle.model.model import Model

log = logging.getLogger(__name__)


def _why_not_decided(estimate: Estimate, knows_walking: bool) -> str:
    reason = estimate.reason or ""
    summary = reason_for(reason).summary
    # Gestures can pass for another action; what the user can put right is that nobody walked.
    if reason == "no_classifier" and knows_walking and not estimate.actions.get("walk"):
        return f"not walking, and {summary}"
    return summary


def warn_of_unused_calibration(models: "Sequence[Model]", camera: str | None, was_used: bool) -> None:
    cameras = printable(", ".join(name for model in models for name in model.cameras))
    if cameras and not was_used:
        log.warning("No calibration was used: pass --camera with the model's camera (%s).", cameras)
    elif camera and not was_used:
        log.warning("No calibration was used: pass --model with one that was calibrated for %s.", camera)


def print_table(estimates: Sequence[Estimate], knows_walking: bool, is_pooled: bool) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from streamstyle.engine.views import POOLING

    headings = ["Source", "Track", "Estimate", "Probability", "Seen", "Cadence", "Why not decided"]
    headings += ["Other models"] * any(estimate.answers for estimate in estimates)
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for estimate in estimates:
        cells = (
            estimate.source,
            estimate.track,
            estimate.label or ("uncertain" if estimate.probability else "none"),
            describe_probability(estimate.probability),
            describe_actions(estimate),
            describe_cadence(estimate),
            _why_not_decided(estimate, knows_walking),
            describe_answers(estimate),
        )
        table.add_row(*(Text(printable(cell)) for cell in cells[: len(headings)]))
    console = Console()
    if not console.is_terminal:
        console.width = 1000  # a row to a line, for grep
    console.print(table)
    for line in [*describe_reasons(estimates), *[POOLING] * is_pooled]:
        console.print(Text(line))
    if any(estimate.probability for estimate in estimates):
        console.print(CAVEAT, style="dim")


def is_unedited_csv(path: Path) -> bool:
    """Whether it has just the columns of `write_csv`, and none that a user has added."""
    header = rb"source,track,start,duration,estimate,(p_[^,]*,)*state,reason,repetitions\r?\n"
    return re.match(header, read_bytes(path, 4096)) is not None


def write_csv(path: Path, estimates: Sequence[Estimate], classes: Sequence[str]) -> None:
    """Times are in seconds. No column is called `label` or `sex`, which are left for a user's own."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        chances = [f"p_{name}" for name in classes]
        writer.writerow(
            ["source", "track", "start", "duration", "estimate", *chances, "state", "reason", "repetitions"]
        )
        for estimate in estimates:
            probability, start = estimate.probability, estimate.start or 0.0
            writer.writerow(
                [
                    text_cell(estimate.source),
                    text_cell(estimate.track),
                    f"{start:.3f}",
                    f"{estimate.t - start:.3f}",
                    text_cell(estimate.label or ""),
                    *(f"{probability[name]:.6f}" if probability else "" for name in classes),
                    estimate.state,
                    estimate.reason,
                    estimate.repetitions,
                ]
            )
