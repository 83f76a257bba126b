"""Whether a gait cycle is a run. The legs of a jog swing much as a walk's do, so four other signs are added up.

A walker vaults over the leg and is highest when the legs are together; a runner is lowest then. A runner's heels
are higher, the cycle is shorter, and the bent arms and the lean leave more misfit. No sign suffices alone: a
shaking camera spoils the first, and people walk fast or carry things.
"""

import math

import numpy as np

from streamstyle.compiled import kernel, local_array
from streamstyle.linear import solve
from streamstyle.pose.joints import ANKLE, HIP, KNEE, SHOULDER, Floats
from streamstyle.pose.sampling import HISTORY
from streamstyle.repetitions.legs import fill_leads
from streamstyle.repetitions.repetition import Fit

# Of each sign: its value where it says nothing, and the change that counts as one point toward a run.
VAULT, HEELS, SECONDS, MISFIT = (0.0, -0.008), (0.045, 0.024), (0.9, -0.23), (0.18, 0.036)
TRUNK = np.array([SHOULDER, SHOULDER + 1, HIP, HIP + 1])


@kernel
def vault(poses: Floats, phases: Floats, shape: Floats, x: float, y: float) -> float:
    """How many pixels the trunk rises along (x, y) as the legs come together, apart from a steady drift."""
    system, terms = local_array((3, 4), np.float64), local_array((4,), np.float64)
    leads = local_array((HISTORY,), np.float64)
    fill_leads(shape, phases, leads)
    for sample in range(len(phases)):
        together = 1 - 2 * leads[sample] ** 2
        terms[0], terms[1], terms[2], terms[3] = 1, phases[sample] - phases[0], together, 0
        for joint in TRUNK:
            terms[3] += (x * poses[sample, joint, 0] + y * poses[sample, joint, 1]) / len(TRUNK)
        for a in range(0 if math.isnan(terms[3]) else 3):
            for b in range(4):
                system[a, b] += terms[a] * terms[b]
    if system[0, 0] < len(phases) / 2:
        return 0.0
    solve(system, 3, 1)
    return float(system[2, 3])


@kernel
def heel_height(fit: Fit) -> float:
    """How much nearer to the knees' level the ankles are than the reference's."""
    total = count = 0.0
    for side in range(2):
        raised = fit.residual[ANKLE + side, 0, 1] - fit.residual[KNEE + side, 0, 1]
        if not math.isnan(raised):
            total, count = total + raised, count + 1
    return total / max(count, 1.0)


@kernel
def running_score(poses: Floats, phases: Floats, fit: Fit, seconds: float, misfit: float) -> float:
    """Above 0 for a run."""
    rise = vault(poses, phases, fit.reference, fit.camera[0, 1], fit.camera[1, 1]) / fit.scale
    score = 0.0
    for value, (neutral, point) in (
        (rise, VAULT),
        (heel_height(fit), HEELS),
        (seconds, SECONDS),
        (misfit, MISFIT),
    ):
        score += (value - neutral) / point
    return score
