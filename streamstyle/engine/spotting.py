"""Action spotting: after each sample, whatever has ended on any template is cut, gated and weighed against the rest."""

from collections.abc import Sequence

from streamstyle.alignment import PHASES
from streamstyle.compiled import kernel
from streamstyle.engine.candidates import (
    WAIT_SAMPLES,
    announce,
    candidate_wins,
    cut_beginning,
    cut_candidate,
    cut_single,
    follow_under_way,
    is_at_rest,
)
from streamstyle.engine.cycles import STEADY_SAMPLES, cut_cycle, cycle_loses, finish_cycle, is_stray
from streamstyle.engine.templates import Progress, Spotted, Template
from streamstyle.pose.sampling import TRANSITION_SAMPLES, PoseBuffer, copy_samples
from streamstyle.repetitions.gate import ACCEPTED, REJECTED, examine
from streamstyle.repetitions.repetition import Repetition

OFFERING, SETTLING, ANTICIPATING = range(3)


@kernel
def spot_repetitions(
    buffer: PoseBuffer,
    templates: Sequence[Template],
    progresses: Sequence[Progress],
    spotted: Spotted,
    closing: bool,
    found: Sequence[Repetition],
) -> int:
    """Write whatever the newest sample has completed or, if the track is closing, whatever is nearly done.

    Returns how many. The row of `found` after them is used as scratch space.
    """
    count, sample = 0, buffer.samples - 1
    if sample < spotted.under_way.until:
        follow_under_way(spotted.under_way, progresses[spotted.under_way.template].alignment)
    # Every template offers what is new before any candidate is settled.
    for stage in (OFFERING, SETTLING, ANTICIPATING):
        for index in range(len(templates)):
            if count == len(found):
                return count
            template, progress, repetition = templates[index], progresses[index], found[count]
            criteria, candidate, stretch = template.criteria, progress.candidate, repetition.stretch
            if criteria.cyclic:
                due = stage == OFFERING and cut_cycle(progress, sample, closing, stretch)
            elif stage == OFFERING:
                due = cut_candidate(progress, spotted, criteria.max_path_cost, sample, closing, stretch)
            elif stage == SETTLING:
                due = candidate.score > 0 and (closing or sample >= candidate.last + WAIT_SAMPLES)
                due = due and candidate_wins(index, templates, progresses, spotted)
                due = due and cut_single(
                    progress.alignment, candidate.last, PHASES - 1, candidate.path_cost, stretch
                )
            else:
                criteria = template.early_criteria
                due = not closing and cut_beginning(progress, spotted, criteria, sample, stretch)
            if not due:
                continue

            poses = repetition.poses[: TRANSITION_SAMPLES + stretch.count]
            copy_samples(buffer, stretch.first - TRANSITION_SAMPLES, template.mirrored, poses)
            repetition.model, repetition.mirrored = template.model, template.mirrored
            repetition.steady, repetition.distorted = False, spotted.is_distorted
            outcome, until = examine(repetition, criteria, template.measure), stretch.first + stretch.count
            score = repetition.quality.correlation
            if criteria.cyclic:
                if outcome != REJECTED and (
                    is_stray(repetition, criteria, progress)
                    or cycle_loses(repetition, templates, progresses, spotted)
                ):
                    outcome = REJECTED
                finish_cycle(repetition, outcome, criteria, progress, spotted)
            elif stage != OFFERING and not is_at_rest(buffer, criteria, repetition):
                outcome = REJECTED
            if outcome != ACCEPTED:
                continue
            if stage == ANTICIPATING:
                announce(spotted.under_way, index, repetition, sample)
            elif criteria.cyclic or stage == SETTLING:
                progress.done_until = spotted.until = until
                spotted.template, spotted.score, count = index, score, count + 1
                spotted.under_way.until = 0
                if repetition.steady:
                    spotted.steady_until = until + STEADY_SAMPLES
            elif score > candidate.score:
                candidate.score, candidate.path_cost = score, stretch.path_cost
                candidate.first, candidate.last = stretch.first, until - 1
    return count
