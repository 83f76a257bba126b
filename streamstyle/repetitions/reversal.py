"""Whether a gait cycle is a walk backwards.

Its legs swing to and fro as they do in any walk. But it is much like a walk played in reverse: the knee follows the
ankle, and the foot rises at the other end of the swing.
"""

import math

import numpy as np

from streamstyle.compiled import kernel, local_array
from streamstyle.pose.joints import JOINTS, KNEE
from streamstyle.repetitions.repetition import Fit


@kernel
def leg_correlation(fit: Fit, time: float, facing: float) -> float:
    """Of the legs' motion with the reference's, brought into step. A `time` of -1 plays the reference in reverse, and
    a `facing` of -1 turns it round."""
    overlaps, own, expected = local_array((2,), np.complex128), 0.0, 0.0
    for joint in range(KNEE, JOINTS):
        for row in range(0 if math.isnan(fit.paths[joint, 0, 0]) else 2):
            x, y, z = fit.camera[row, 0], fit.camera[row, 1], facing * fit.camera[row, 2]
            for harmonic in range(2):
                term = 1 + 2 * harmonic
                cos, sin = fit.reference[joint, term], fit.reference[joint, term + 1]
                wanted = complex(
                    x * cos[0] + y * cos[1] + z * cos[2], time * (x * sin[0] + y * sin[1] + z * sin[2])
                )
                seen = complex(fit.paths[joint, term, row], fit.paths[joint, term + 1, row])
                overlaps[harmonic] += seen * wanted.conjugate()
                own += seen.real**2 + seen.imag**2
                expected += wanted.real**2 + wanted.imag**2
    first = math.sqrt(overlaps[0].real ** 2 + overlaps[0].imag ** 2)
    second = (overlaps[1] * overlaps[0].conjugate() * overlaps[0].conjugate()).real / first**2
    return float((first + second) / math.sqrt(own * expected))


@kernel
def reversal(fit: Fit) -> float:
    """How much better the legs fit the reference in reverse. The camera may have mistaken the front for the back."""
    return max(leg_correlation(fit, -1.0, 1.0), leg_correlation(fit, -1.0, -1.0)) - leg_correlation(
        fit, 1.0, 1.0
    )
