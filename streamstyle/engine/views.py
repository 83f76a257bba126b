"""One answer for a 3D clip, from virtual cameras all round it.

The engine sees only 2D, and its answer for one motion changes with the camera. So a 3D clip is filmed from each of
VIEWS, and a track's probabilities are averaged over them. They all see one body, so their agreement adds no confidence.

- If under half of the views found evidence, the track has none, and has the commonest reason of the others.
- If half or more could not decide for a cause other than weak evidence, it has the commonest such reason.
- Otherwise it has a label when the mean probability reaches the model's threshold.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from streamstyle.classifiers.classifier import Classifier
from streamstyle.decision import decide_at
from streamstyle.engine.engine import Engine
from streamstyle.messages import Estimate, Verdict
from streamstyle.model.model import Model
from streamstyle.pose.cameras import View, film
from streamstyle.pose.clip import Clip

VIEWS = tuple(View((View.azimuth + 45 * step) % 360) for step in range(8))
POOLING = (
    f"3D motion has no camera, so it is filmed by {len(VIEWS)} virtual ones, 45° apart and "
    f"{View.elevation:g}° above level, and their probabilities are averaged. --view AZ,EL keeps one camera."
)


def label_threshold(classifiers: Iterable[Classifier], classes: Iterable[str], tracker: str | None) -> float:
    """The least probability that can keep a label among these classes, under any classifier; 1 if none can."""
    thresholds = [1.0]
    for own in classifiers:
        if own.classes == tuple(classes):
            thresholds += own.confidence.thresholds(own.fda.conventions([tracker]), len(own.classes)).tolist()
    return min(thresholds)


def _mean(shares: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: sum(own[name] for own in shares) / len(shares) for name in shares[0]}


def _commonest(verdicts: Sequence[Verdict]) -> Verdict:
    counts = Counter(verdict.reason for verdict in verdicts)
    return max(verdicts, key=lambda verdict: counts[verdict.reason])


def pool_verdicts(
    verdicts: Sequence[Verdict | None], judges: Sequence[Classifier], tracker: str | None
) -> Verdict | None:
    given = [verdict for verdict in verdicts if verdict]
    answers = [verdict.classifiers for verdict in given if verdict.classifiers]
    if 2 * len(answers) < len(verdicts):
        empty = [verdict for verdict in given if not verdict.classifiers]
        return _commonest(empty) if empty else None
    classifiers = {name: _mean([answer[name] for answer in answers]) for name in answers[0]}
    probability = classifiers["fda"]
    leader = max(probability, key=probability.__getitem__)
    hindered = [verdict for verdict in given if verdict.reason not in (None, "weak_evidence")]
    if 2 * len(hindered) >= len(verdicts):
        return Verdict("uncertain", _commonest(hindered).reason, None, probability, classifiers)
    if probability[leader] < decide_at(label_threshold(judges, probability, tracker)):
        return Verdict("uncertain", "weak_evidence", None, probability, classifiers)
    return Verdict("decided", None, leader, probability, classifiers)


def typical_view(finals: Sequence[Estimate]) -> int:
    """The first view that agrees with most on whether there is evidence. The pooled estimate takes its counts."""
    has_evidence = 2 * sum(bool(final.probability) for final in finals) >= len(finals)
    return next(index for index, final in enumerate(finals) if bool(final.probability) == has_evidence)


def pool_estimates(estimates: Sequence[Estimate], models: Sequence[Model], tracker: str | None) -> Estimate:
    """One track's estimates at one moment, from each view. The result has the first one's name and times."""
    first, typical = estimates[0], estimates[typical_view(estimates)]
    seen = {action for each in estimates for action in each.actions}
    acting = [model.classifier for model in models if model.classifier and model.action in seen]
    verdict = pool_verdicts([each.verdict for each in estimates], acting, tracker) or typical.verdict
    answers = first.answers and {
        name: pool_verdicts([(each.answers or {}).get(name) for each in estimates], acting, tracker)
        for name in first.answers
    }
    return replace(
        first,
        state=verdict.state,
        reason=verdict.reason,
        label=verdict.label,
        probability=verdict.probability,
        classifiers=verdict.classifiers,
        repetitions=typical.repetitions,
        actions=typical.actions,
        cadence=typical.cadence,
        answers=answers,
    )


def pair_tracks(first: Sequence[Estimate], others: Sequence[Estimate], has_ids: bool) -> list[int | None]:
    """For each final estimate of the first view, the place of the same person's among another view's.

    It is the track of the same id that overlaps most in time. People who come and go together keep their order.
    """
    if not first or not others:
        return [None] * len(first)
    own, other = (np.array([(each.start, each.t + 1e-6) for each in side]) for side in (first, others))
    inner = np.minimum.outer(own[:, 1], other[:, 1]) - np.maximum.outer(own[:, 0], other[:, 0])
    overlaps = inner / (np.maximum.outer(own[:, 1], other[:, 1]) - np.minimum.outer(own[:, 0], other[:, 0]))
    if has_ids:
        ids, other_ids = (
            np.array([each.track.partition("~")[0] for each in side]) for side in (first, others)
        )
        overlaps[ids[:, None] != other_ids] = 0
    places: list[int | None] = [None] * len(first)
    for row in np.argsort(-overlaps.max(axis=1), kind="stable").tolist():
        if overlaps[row, place := int(overlaps[row].argmax())] > 0:
            places[row], overlaps[:, place] = place, 0
    return places


def name_order(final: Estimate) -> tuple[int, str]:
    """A key that sorts numbered tracks by their numbers."""
    return len(final.track), final.track


def classify_views(engine: Engine, clip: Clip, source: str = "clip") -> list[Estimate]:
    """The final estimate of each track in a 3D clip, pooled over VIEWS."""
    first, *others = (sorted(engine.classify(film(clip, view), source), key=name_order) for view in VIEWS)
    seen = [[final] for final in first]
    for finals in others:
        for own, place in zip(seen, pair_tracks(first, finals, clip.ids is not None), strict=True):
            if place is not None:
                own.append(finals[place])
    return [pool_estimates(own, engine.models, clip.tracker) for own in seen]
