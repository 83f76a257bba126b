"""The check of an aligned stretch of samples, and its features if it is a repetition."""

from streamstyle.compiled import Record, inline, step
from streamstyle.measures.homology import homology_costs
from streamstyle.measures.matrices import deviation_matrices
from streamstyle.measures.paths import fit_paths
from streamstyle.measures.resection import resection_costs
from streamstyle.measures.residuals import compare_with_reference, lift_residual, residual_features

MIN_SAMPLES = 6
REJECTED, OFF_PACE, ACCEPTED = range(3)


@step
def fill_costs(lane: Record, work: Record) -> None:
    if lane.homology:
        homology_costs(lane, work)
    else:
        resection_costs(lane, work)


@inline
def resembles(lane: Record, work: Record) -> bool:
    return bool(
        work.correlation >= lane.min_correlation
        and lane.min_gain <= work.gain <= lane.max_gain
        and work.clarity >= lane.min_clarity
        and work.misfit <= lane.max_misfit
    )


@step
def examine(track: Record, lane: Record, work: Record, with_features: bool) -> int:
    """For the stretch in `work.first`, `count`, `seconds` and `phases`."""
    work.weight, work.correlation = 1, 1 - work.path_cost / 2  # all that a 2D reference can tell
    if lane.is_3d:
        fit_paths(track, lane, work, work.first, work.count)
        compare_with_reference(lane, work)
        if not resembles(lane, work):
            return REJECTED
        if with_features:
            lift_residual(lane, work)
            residual_features(lane, work)
    if lane.homology and (with_features or not lane.is_3d):
        contrast = deviation_matrices(track, lane, work, work.first, work.count)
        if not (lane.is_3d or contrast <= lane.max_path_cost):
            return REJECTED
    return ACCEPTED if lane.shortest <= work.seconds <= lane.longest else OFF_PACE
