"""Messages in words. Whatever came from the wire is made printable first."""

from streamstyle.formats.text import printable
from streamstyle.messages import Estimate
from streamstyle.transport.status import Status


def describe_probability(probability: dict[str, float] | None) -> str:
    """The likeliest class."""
    if not probability:
        return ""
    label = max(probability, key=probability.__getitem__)
    return printable(f"{label} {probability[label]:.2f}")


def describe_state(estimate: Estimate) -> str:
    explains = estimate.reason and estimate.reason != estimate.state
    return printable(estimate.state + (f" ({estimate.reason})" if explains else ""))


def describe_actions(estimate: Estimate) -> str:
    return printable(", ".join(f"{action} x{count}" for action, count in estimate.actions.items() if count))


def describe_estimate(estimate: Estimate) -> str:
    parts = (
        f"{estimate.source}/{estimate.track}",
        f"t={estimate.t:.1f}",
        describe_state(estimate),
        describe_probability(estimate.probability),
        describe_actions(estimate),
        "final" if estimate.final else "",
    )
    return printable("  ".join(filter(None, parts)))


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
