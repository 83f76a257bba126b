"""Gathers a site from a user's files, calibrates on it, and says what that was worth."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamstyle.classifiers.votes import Voter
from streamstyle.counting.shares import DEVIATIONS
from streamstyle.errors import InputError
from streamstyle.formats.labels import TrackLabels
from streamstyle.formats.options import ReadOptions
from streamstyle.formats.reading import read_streams
from streamstyle.formats.recording import is_recording
from streamstyle.learning.calibration import Outcome, classifier_of, held_out_gain
from streamstyle.learning.examples import load_examples
from streamstyle.learning.samples import MIN_PEOPLE
from streamstyle.learning.sites import Site, Walk, find_walks, site_of_examples, site_of_walks
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View

from ..console.progress import track

FILE_HEADING = re.compile(rb"(?im)(^|[,;\t|])[^\w\n]*file[\" ]*([,;\t|]|\r?$)")
WORTH_MORE = 0.9  # of the doubt
LARGE_LOSS = 0.7  # of confidence

Sites = dict[str | None, Site]  # by camera; None is for every source


def is_manifest(path: Path) -> bool:
    """A table with a `file` column. Dropping NULs lets the same test read UTF-16."""
    try:
        with path.open("rb") as file:
            start = file.read(8192).replace(b"\0", b"")
    except OSError:
        return False
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and bool(FILE_HEADING.search(start))


def sites_of_manifests(
    files: Sequence[Path],
    model: Model,
    column: str | None,
    group: str | None,
    options: ReadOptions,
    camera: str | None,
) -> Sites:
    """Without a `column`, the clips have no labels."""
    try:
        examples = load_examples(files, column or "file", model.action, group, options, track)
    except InputError as error:
        unlabelled = f"has no column {column!r}" in str(error)
        raise InputError(f"{error}{'; without labels, pass --mix' if unlabelled else ''}") from error
    if camera and any(example.clip.is_3d for example in examples):
        raise InputError(
            "--camera is for what one camera saw, and a manifest's 3D clips are filmed from all round"
        )
    return {camera: site_of_examples(examples, model, column is not None, track)}


def sites_of_files(
    files: Sequence[Path],
    model: Model,
    labels: TrackLabels | None,
    options: ReadOptions,
    view: View | None,
    camera: str | None,
) -> tuple[Sites, list[str]]:
    """The sites, and notes on what was left out. Each source of a recording is a camera, if any has enough people."""
    walks = find_walks(read_streams(files, options, view, track), model)
    known = [walk for walk in walks if not labels or labels.find(walk.source, walk.track, walk.start)]
    notes = []
    if labels and labels.count > len(known):
        notes.append(
            f"Labelled tracks that are not in these files or show no {model.action}: {labels.count - len(known)}."
        )
    by_source, enough = _by_source(walks), _by_source(known)
    groups: dict[str | None, list[Walk]] = {camera: walks}
    if all(map(is_recording, files)):
        if camera in by_source:
            groups = {camera: by_source[camera]}
        elif not camera and (cameras := [name for name, own in enough.items() if len(own) >= MIN_PEOPLE]):
            groups = {name: by_source[name] for name in cameras}
            notes += [
                f"{name} is left as it was: it has too few people."
                for name in by_source
                if name not in groups
            ]
    return {name: site_of_walks(own, model, labels) for name, own in groups.items()}, notes


def _by_source(walks: list[Walk]) -> dict[str, list[Walk]]:
    sources: dict[str, list[Walk]] = {}
    for walk in walks:
        sources.setdefault(walk.source, []).append(walk)
    return sources


def describe(model: Model, site: Site, outcome: Outcome, camera: str | None) -> Iterator[str]:
    """Sentences on one calibration of `model`."""
    classifier, calibration = classifier_of(model), outcome.calibration
    before, after, floor = Voter(classifier), Voter(calibration.adjust(classifier)), calibration.floor
    yield f"{f'Camera {camera}' if camera else 'Every source'}: adapted to {calibration.people} people."

    def points(voter: Voter, stature: float) -> str:
        doubt = voter.tally([0.0] * len(model.classes), floor, stature)["threshold_doubt"]
        return f"{min(100 * DEVIATIONS * doubt, 50):.0f}"

    yield (
        f"The doubt about the threshold is {after.doubt:.2f} of a class's deviation, and was {before.doubt:.2f}. That"
        f" leaves a share within {points(after, 0.0)} points either way, against {points(before, math.nan)} before."
    )
    if outcome.later_doubt < WORTH_MORE * after.doubt:
        yield f"About {outcome.more_people} more people would bring that doubt to {outcome.later_doubt:.2f}."
    else:
        yield "More people would help little: the doubt that is left is for changes from day to day."
    if outcome.floor_problem:
        yield f"Problem: stature is left out, since {outcome.floor_problem}."
    elif floor and floor.difference:
        yield (
            f"Stature joins the evidence: the classes differ by {abs(floor.difference):.0%}, and people within one"
            f" by {floor.spread:.0%}."
        )
    elif floor:
        yield "The floor is learned, but stature does not tell these classes apart, so it only shows who is a child."
    if outcome.children:
        yield f"Tracks left out as far shorter than the rest: {outcome.children}."
    if rates := held_out_gain(model, site, camera is not None):
        yield f"Balanced accuracy on people held out in turn: {rates[0]:.2f} before, {rates[1]:.2f} after."
    if calibration.confidence.gain < LARGE_LOSS * classifier.confidence.gain:
        cause = "are unlike its training data" if site.labels is None else "fit it poorly"
        kept = calibration.confidence.gain / classifier.confidence.gain
        yield f"These people {cause}, so the model keeps {kept:.0%} of its confidence in gait."
    if site.labels is None:
        yield "Without labels its accuracy here is unknown, and the mix is trusted."
