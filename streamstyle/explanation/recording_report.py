"""The report on recordings: how each track's estimate came about."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from streamstyle.engine.views import POOLING, label_threshold
from streamstyle.errors import InputError
from streamstyle.explanation import track_plots as plots
from streamstyle.explanation.attribution import Attributions, attribute, mean_attributions
from streamstyle.explanation.estimate_plots import plot_estimates, plot_views
from streamstyle.explanation.tracing import Study, Trace
from streamstyle.explanation.wording import CAVEAT, in_words
from streamstyle.features.circumstances import CAMERA_ANGLE
from streamstyle.measures import MEASURES
from streamstyle.measures.homology import HOMOLOGY
from streamstyle.messages import Estimate, Verdict
from streamstyle.pose.cameras import View
from streamstyle.reasons import reason_for
from streamstyle.reports.glossary import MATRIX_TERMS, glossary
from streamstyle.reports.page import Html, cards, element, page, paragraph, section, table

DRAWN_TRACKS = 6  # each costs a second or two, and a quarter of a megabyte
LISTED_TRACKS = 5000
COMPARED_VIEWS = 4
CALIBRATION = {
    True: "This estimate is calibrated for its site.",
    False: "This estimate is not calibrated, so its probability allows for the doubt about a new site.",
}


def choose_traces(study: Study, wanted: Sequence[str]) -> list[Trace]:
    """Those named, as `track` or `source/track`; all if none is."""
    names = {name for trace in study.traces for name in (trace.name, trace.final.track)}
    for name in wanted:
        if name not in names:
            known = ", ".join(trace.name for trace in study.traces[:20])
            raise InputError(f"there is no track {name!r}; the tracks include {known}")
    return [trace for trace in study.traces if not wanted or {trace.name, trace.final.track} & {*wanted}]


def _answer(verdict: Verdict) -> dict[str, str]:
    answer = {"Estimate": verdict.label or ("uncertain" if verdict.probability else "none")}
    for title, classifier in (("FDA", "fda"), ("PCA + k-NN", "pca")):
        shares = verdict.classifiers[classifier] if verdict.classifiers else {}
        best = max(shares, key=shares.__getitem__, default=None)
        answer[title] = "none" if best is None else f"{best} {shares[best]:.2f}"
    return answer


def _summary(trace: Trace) -> dict[str, str]:
    final = trace.final
    seen = ", ".join(
        f"{in_words(action)} \N{MULTIPLICATION SIGN} {count}" for action, count in final.actions.items()
    )
    time = f"{trace.start - trace.origin:.1f} to {final.t - trace.origin:.1f} s"
    return _answer(final.verdict) | {"Repetitions": seen or "none", "In the recording": time}


def _listing(traces: Sequence[Trace]) -> Iterator[Html]:
    rows = (
        [trace.name, *_summary(trace).values(), reason_for(trace.final.reason or "").summary]
        for trace in traces[:LISTED_TRACKS]
    )
    yield table(["Track", *_summary(traces[0]), "Why not decided"], rows, "words")
    if len(traces) > LISTED_TRACKS:
        yield paragraph(f"These are the first {LISTED_TRACKS:,} tracks; --export has them all.", "note")
    for reason in map(reason_for, dict.fromkeys(filter(None, (trace.final.reason for trace in traces)))):
        yield element("p", element("b", f"{reason.summary}: "), reason.advice, kind="note")


def _in_words(shares: Attributions) -> str:
    """The parts that pushed most. The camera's angle is no part of the person, so it is told apart."""
    sentences, is_body = [], np.array(shares.parts) != CAMERA_ANGLE
    for label, totals in ((shares.toward, shares.totals * is_body), (shares.away, -shares.totals * is_body)):
        strongest = [index for index in np.argsort(-totals)[:3] if totals[index] > 0.1 * np.abs(totals).max()]
        parts = ", ".join(f"{shares.names[index]} ({totals[index]:.2f})" for index in strongest)
        sentences.append(f"Toward {label}: {parts or 'nothing much'}.")
    if not is_body.all():
        sentences.append(
            f"The row for the camera angle ({shares.totals[~is_body].sum():+.2f}) says nothing of the person. "
            "Everybody's joints look different from another angle, and it is this model's correction for that."
        )
    return " ".join(sentences)


def _pushes(trace: Trace, index: int) -> Iterator[Html]:
    match = trace.matches[index]
    model, classifier = match.model, trace.classifier(match.model)
    if not classifier:
        yield paragraph(f"{model.name} has no classifier, so these repetitions add no evidence.", "note")
        return
    given = (verdict.probability for verdict in _verdicts(trace.final).values() if verdict)
    shares = next((own for own in given if own and tuple(own) == model.classes), {})
    pair = sorted(shares, key=shares.__getitem__)[-2:]
    views = [view.matches[index] for view in trace.views.values() if view.matches[index].rows] or [match]
    first = attribute(model, classifier, views[0].records, trace.tracker, pair)
    pair = [first.toward, first.away]
    others = (attribute(model, classifier, view.records, trace.tracker, pair) for view in views[1:])
    pushes = mean_attributions([first, *others])
    yield paragraph(_in_words(pushes) + " These are means over the cameras." * (len(views) > 1))
    if classifier is not model.classifier:
        yield paragraph(
            "This camera's calibration may also weigh the person's stature, which is not shown.", "note"
        )
    yield plots.plot_attributions(pushes, model.classes)


def _match_parts(trace: Trace, index: int) -> Iterator[Html]:
    match = trace.matches[index]
    model, measure = match.model, MEASURES[match.model.measure]
    window = match.window(measure)
    if window is None:
        return
    if match.repetitions:
        yield from _pushes(trace, index)
    for view in (view for view, own in trace.views.items() if own.matches is trace.matches):
        yield paragraph(f"The next pictures are from one camera, {view}.", "note")
    yield plots.plot_overlay(match, window)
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


def _verdicts(estimate: Estimate) -> dict[str, Verdict | None]:
    """The estimate's own under "", and each model's where the models have different classes."""
    return {"": estimate.verdict, **(estimate.answers or {})}


def _verdict_parts(trace: Trace, name: str, verdict: Verdict) -> Iterator[Html]:
    """`name` is a key of `_verdicts`."""
    if verdict.reason:
        yield paragraph(f"Not decided. {reason_for(verdict.reason).advice}", "warning")
    if not verdict.probability:
        return
    classifiers = filter(None, (trace.classifier(match.model) for match in trace.matches if match.rows))
    threshold = label_threshold(classifiers, verdict.probability, trace.tracker)
    times = [estimate.t - trace.start for estimate in trace.estimates]
    yield plot_estimates(times, [_verdicts(estimate)[name] for estimate in trace.estimates], threshold)
    if trace.views:
        views = {view: _verdicts(own.final)[name] for view, own in trace.views.items()}
        yield plot_views(views, verdict.probability, threshold)


def _track_parts(trace: Trace) -> Iterator[Html]:
    final = trace.final
    yield cards(_summary(trace) | ({"Cadence": f"{final.cadence:.0f}/min"} if final.cadence else {}))
    if final.probability:
        yield paragraph(CALIBRATION[final.calibrated], "note")
    yield from _verdict_parts(trace, "", final.verdict)
    for name, verdict in (final.answers or {}).items():
        if verdict and verdict != final.verdict:
            yield element("h3", f"The answer of {name}")
            yield cards(_answer(verdict))
            yield from _verdict_parts(trace, name, verdict)
    found = [index for index, match in enumerate(trace.matches) if match.rows]
    for index in found or [0]:
        if len(found) > 1:
            yield element("h3", f"As {trace.matches[index].model.name} sees it")
        yield from _match_parts(trace, index)


def _comparison(title: str, traces: Mapping[str, Trace], caption: str) -> Html:
    """Under the model that found the most repetitions."""
    if len(traces) < 2:
        return Html()
    index = np.sum(
        [[len(match.rows) for match in trace.matches] for trace in traces.values()], axis=0
    ).argmax()
    matches = {name: trace.matches[index] for name, trace in traces.items() if trace.matches[index].rows}
    return section(title, plots.plot_comparison(matches, caption)) if len(matches) > 1 else Html()


def _comparisons(drawn: Sequence[Trace]) -> Html:
    if len(drawn) > 1:
        caption = "Each track's TDM and PDM against the same reference. The camera's angle changes them too."
        return _comparison("The tracks side by side", {trace.name: trace for trace in drawn}, caption)
    caption = (
        "TDM and PDM of the same 3D motion through some of the virtual cameras. "
        "Only a deviation of zero is the same from every angle; the size of any other depends on the view."
    )
    views = list(drawn[0].views.items())[:COMPARED_VIEWS]
    return _comparison("From other cameras", {str(view): trace for view, trace in views}, caption)


def recording_report(
    title: str, study: Study, traces: Sequence[Trace], problems: Sequence[str] = (), view: View | None = None
) -> Html:
    """`problems` has a line for each file that gave nothing. `view` is the one camera that filmed 3D files, if any."""
    by_evidence = sorted(traces, key=lambda trace: (-trace.final.repetitions, trace.start - trace.final.t))
    chosen = set(map(id, by_evidence[:DRAWN_TRACKS]))
    drawn = [trace for trace in traces if id(trace) in chosen]
    parts = [
        paragraph(f"{CAVEAT} The terms are defined at the end.", "note"),
        paragraph(f"Models: {study.engine.model_id.replace(',', ', ')}", "note"),
        *(paragraph(problem, "warning") for problem in problems),
    ]
    if any(trace.views for trace in traces):
        parts.append(paragraph(POOLING))
    elif view:
        parts.append(
            paragraph(f"3D motion was filmed by one virtual camera, {view}. Others may answer differently.")
        )
    if any(trace.origin for trace in traces):
        parts.append(paragraph("Times are from the first frame of each track's source.", "note"))
    if len(traces) > 1:
        parts += _listing(traces)
    if len(drawn) < len(traces):
        note = f"Of {len(traces):,} tracks, the {len(drawn)} with most repetitions are drawn; --track picks others."
        parts.append(paragraph(note, "note"))
    parts += (section(f"Track {trace.name}", *_track_parts(trace)) for trace in drawn)
    return page(title, *parts, _comparisons(drawn), glossary(MATRIX_TERMS))
