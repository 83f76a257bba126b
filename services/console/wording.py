"""Messages in words. Whatever came from the wire is made printable first."""

import re
from collections.abc import Iterable

from streamstyle.formats.text import printable
from streamstyle.messages import Estimate, Verdict
from streamstyle.reasons import reason_for
from streamstyle.transport.status import Status


def describe_probability(probability: dict[str, float] | None) -> str:
    """The likeliest class."""
    if not probability:
        return ""
    label = max(probability, key=probability.__getitem__)
    return printable(f"{label} {probability[label]:.2f}")


def describe_state(estimate: Estimate | Verdict) -> str:
    reason = f" ({reason_for(estimate.reason).summary})" if estimate.reason else ""
    return printable(estimate.state + reason)


def _other_answers(estimate: Estimate) -> dict[str, Verdict]:
    """Those of the models whose classes are not the estimate's own."""
    answers = (estimate.answers or {}).items()
    return {model: verdict for model, verdict in answers if verdict and verdict != estimate.verdict}


def describe_answers(estimate: Estimate) -> str:
    return "; ".join(
        f"{printable(model)}: {describe_state(verdict)} {describe_probability(verdict.probability)}".strip()
        for model, verdict in _other_answers(estimate).items()
    )


def describe_reasons(estimates: Iterable[Estimate]) -> list[str]:
    """A line for each different reason among these estimates, with its remedy."""
    verdicts = (verdict for each in estimates for verdict in (each.verdict, *_other_answers(each).values()))
    reasons = map(reason_for, dict.fromkeys(verdict.reason for verdict in verdicts if verdict.reason))
    return [f"{reason.summary}: {reason.advice}" for reason in reasons if reason.advice]


def describe_actions(estimate: Estimate) -> str:
    return printable(", ".join(f"{action} x{count}" for action, count in estimate.actions.items() if count))


def describe_cadence(estimate: Estimate) -> str:
    return f"{estimate.cadence:.0f}/min" if estimate.cadence else ""


def describe_estimate(estimate: Estimate) -> str:
    parts = (
        f"{estimate.source}/{estimate.track}",
        f"t={estimate.t:.1f}",
        describe_state(estimate),
        describe_probability(estimate.probability),
        describe_actions(estimate),
        describe_cadence(estimate),
        describe_answers(estimate),
        "final" if estimate.final else "",
    )
    return printable("  ".join(filter(None, parts)))


def describe_problems(status: Status) -> list[str]:
    """The service's problems, and then the causes of its recent rejections that those do not give."""
    rejections = [
        f"{each.source}: {each.cause} (rejected as {each.reason})"
        for each in status.rejections
        if f"source {each.source!r}: {each.cause}" not in status.problems
    ]
    return [*map(printable, [*status.problems, *rejections])]


def kind_of_problem(problem: str) -> str:
    """A problem less the figures in its cause, which change from one status to the next."""
    subject, _, cause = problem.partition(": ")
    return subject + re.sub(r"[-+]?\d[\d.,e+]*", "", cause)


def describe_status(status: Status) -> str:
    frames = status.frames
    rejected = ", ".join(f"{reason} {count:,}" for reason, count in frames.rejected.items())
    text = (
        f"sources {status.sources:,}, tracks {status.tracks:,}, lag {status.lag * 1000:.0f} ms; "
        f"frames taken {frames.taken:,}, skipped {frames.skipped:,}, lost {frames.lost:,}, "
        f"rejected {sum(frames.rejected.values()):,}{f' ({rejected})' if rejected else ''}"
    )
    if status.thinned or status.set_aside:
        text += f"; overloaded: {status.thinned:,} thinned, {status.set_aside:,} set aside"
    return printable(text)
