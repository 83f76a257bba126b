"""The report on recordings: how each track's estimate came about."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamstyle.errors import InputError
from streamstyle.explanation import track_plots as plots
from streamstyle.explanation.attribution import Attributions, attribute
from streamstyle.explanation.tracing import Match, Study, Trace
from streamstyle.explanation.wording import CAVEAT
from streamstyle.formats.reading import clip_frames
from streamstyle.measures import MEASURES
from streamstyle.measures.homology import HOMOLOGY
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip
from streamstyle.reasons import reason_for
from streamstyle.reports.page import Html, cards, element, page, paragraph, section, table

DRAWN_TRACKS = 6  # each costs a second or two, and a quarter of a megabyte
LISTED_TRACKS = 200
VIEWS = (View(20, 10), View(60, 15), View(120, 25), View(200, 10))


def choose_traces(study: Study, wanted: Sequence[str]) -> list[Trace]:
    """Those named, as `track` or `source/track`; all if none is."""
    names = {name for trace in study.traces for name in (trace.name, trace.final.track)}
    for name in wanted:
        if name not in names:
            known = ", ".join(trace.name for trace in study.traces[:20])
            raise InputError(f"there is no track {name!r}; the tracks include {known}")
    return [trace for trace in study.traces if not wanted or {trace.name, trace.final.track} & {*wanted}]


def _summary(trace: Trace) -> dict[str, str]:
    final = trace.final
    summary = {"Estimate": final.label or ("uncertain" if final.probability else "none")}
    for title, classifier in (("FDA", "fda"), ("PCA + k-NN", "pca")):
        shares = final.classifiers[classifier] if final.classifiers else {}
        best = max(shares, key=shares.__getitem__, default=None)
        summary[title] = "none" if best is None else f"{best} {shares[best]:.2f}"
    seen = ", ".join(
        f"{action.replace('_', ' ')} \N{MULTIPLICATION SIGN} {count}"
        for action, count in final.actions.items()
    )
    return summary | {"Repetitions": seen or "none", "Followed for": f"{trace.seconds:.1f} s"}


def _in_words(shares: Attributions) -> str:
    sentences = []
    for label, totals in ((shares.toward, shares.totals), (shares.away, -shares.totals)):
        strongest = [index for index in np.argsort(-totals)[:3] if totals[index] > 0.1 * np.abs(totals).max()]
        parts = ", ".join(
            f"{shares.parts[index].replace('_', ' ')} ({totals[index]:.2f})" for index in strongest
        )
        sentences.append(f"Toward {label}: {parts or 'nothing much'}.")
    return " ".join(sentences)


def _match_parts(match: Match) -> Iterator[Html]:
    model, measure = match.model, MEASURES[match.model.measure]
    window = match.window(measure)
    if window is None:
        return
    yield plots.plot_overlay(match, window)
    if model.classifier and match.repetitions:
        shares = attribute(
            model, model.classifier, match.records, match.snapshot.tracker if match.snapshot else None
        )
        yield paragraph(_in_words(shares))
        yield plots.plot_attributions(shares, model.classes)
    elif match.repetitions:
        yield paragraph(f"{model.name} has no classifier, so these repetitions add no evidence.", "note")
    if measure is not HOMOLOGY:
        yield plots.plot_alignment(match, window, measure)
        note = (
            "The paper's matrices follow: the homology measure, along the alignment above. "
            f"They have no part in what {model.name} says."
        )
        yield paragraph(note, "note")
    yield plots.plot_alignment(match, match.window(HOMOLOGY) or window, HOMOLOGY)
    if match.repetitions:
        yield plots.plot_matrices(match)
    else:
        yield paragraph("Without a whole repetition there is no TDM.", "note")


def _track_parts(study: Study, trace: Trace) -> Iterator[Html]:
    final = trace.final
    yield cards(_summary(trace))
    if final.reason:
        yield paragraph(f"Not decided. {reason_for(final.reason).advice}", "warning")
    if final.probability:
        yield plots.plot_estimates(trace, study.engine.classes)
    found = [match for match in trace.matches if match.repetitions]

    for match in found or trace.matches[:1]:
        if len(found) > 1:
            yield element("h3", f"As {match.model.name} sees it")
        yield from _match_parts(match)


def _commonest_model(traces: Sequence[Trace]) -> int:
    """The place of the model that found the most repetitions."""
    return int(
        np.argmax(np.sum([[len(match.repetitions) for match in trace.matches] for trace in traces], axis=0))
    )


def _comparison(traces: Sequence[Trace]) -> Html:
    index = _commonest_model(traces)
    matches = {trace.name: trace.matches[index] for trace in traces}
    matches = {name: match for name, match in matches.items() if match.repetitions}
    if len(matches) < 2:
        return Html()
    caption = "Each track's TDM and PDM against the same reference. The camera's angle changes them too."
    return section("The tracks side by side", plots.plot_comparison(matches, caption))


def _views(model: Model, clip: Clip) -> Html:
    names = {view: f"{view.azimuth:g}° round, {view.elevation:g}° up" for view in VIEWS}
    frames = ((name, frame) for view, name in names.items() for frame in clip_frames(film(clip, view)))
    matches: dict[str, Match] = {}
    for trace in Study([model], frames).traces:
        if trace.matches[0].repetitions:
            matches.setdefault(trace.final.source, trace.matches[0])
    if len(matches) < 2:
        return Html()
    caption = (
        "TDM and PDM of the same 3D motion through virtual cameras, by degrees round from the front and up. "
        "Only a deviation of zero is the same from every angle; the size of any other depends on the view."
    )
    return section("From other cameras", plots.plot_comparison(matches, caption))


def recording_report(title: str, study: Study, traces: Sequence[Trace], clip_3d: Clip | None = None) -> Html:
    """`clip_3d` is the recording itself, if it can be filmed from other angles."""
    by_evidence = sorted(traces, key=lambda trace: (-trace.final.repetitions, -trace.seconds))
    chosen = set(map(id, by_evidence[:DRAWN_TRACKS]))
    drawn = [trace for trace in traces if id(trace) in chosen]
    parts = [
        paragraph(CAVEAT, "note"),
        paragraph(f"Models: {study.engine.model_id.replace(',', ', ')}", "note"),
    ]
    if len(traces) > 1:
        listed = traces if len(traces) <= LISTED_TRACKS else by_evidence[:LISTED_TRACKS]
        rows = ([trace.name, *_summary(trace).values()] for trace in listed)
        parts.append(table(["Track", *_summary(traces[0])], rows))
    if len(drawn) < len(traces):
        note = f"Of {len(traces):,} tracks, the {len(drawn)} with most repetitions are drawn; --track picks others."
        parts.append(paragraph(note, "note"))
    parts += (section(f"Track {trace.name}", *_track_parts(study, trace)) for trace in drawn)
    parts.append(_comparison(drawn))
    if clip_3d and len(study.traces) == 1:
        parts.append(_views(study.engine.models[_commonest_model(drawn)], clip_3d))
    return page(title, *parts)
