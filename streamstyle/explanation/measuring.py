"""The engine's own TDM and PDM, for a stretch that another measure aligned."""

from streamstyle.compiled import Record, entry
from streamstyle.measures.matrices import deviation_matrices


@entry
def measure_stretch(track: Record, lane: Record, work: Record, first: int, count: int) -> None:
    """Fill `work.raw` for `count` samples from `first`, at `work.phases`."""
    deviation_matrices(track, lane, work, first, count)
