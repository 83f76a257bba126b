"""Plain, literal versions of the kernels, written from their definitions."""

from itertools import combinations

import numpy as np

POINTS = [0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12]
TRIPLETS = np.array(list(combinations(range(11), 3)))


def normalised(pair):
    centred = pair - np.nanmean(pair, axis=-2, keepdims=True)
    return centred / np.sqrt(
        np.nanmean(np.sum(centred**2, axis=-1, keepdims=True), axis=(-3, -2), keepdims=True)
    )


def homology_deviations(target, references):
    """(references, 165) from 3x3 homographies and eigvals. target: (2, 13, 2); references: (n, 2, 13, 2)."""
    x, r = normalised(target[:, POINTS]), normalised(references[:, :, POINTS])
    r = np.where(np.isnan(x), np.nan, r)
    r = r - np.nanmean(r, axis=2, keepdims=True)
    x = np.broadcast_to(x, r.shape)
    stacked = np.nan_to_num(np.concatenate([x, r], axis=3)).reshape(len(r), 22, 4)
    normal = np.linalg.eigh(stacked.transpose(0, 2, 1) @ stacked)[1][:, :, 0]

    sound, corners, barycentric = True, [], []
    for points, line in ((x, normal[:, :2]), (r, normal[:, 2:])):
        line = line / np.linalg.norm(line, axis=1, keepdims=True)
        epipole = np.stack([-line[:, 1], line[:, 0], np.zeros(len(r))], axis=1)
        triplets = points[:, :, TRIPLETS]
        matrix = np.concatenate([triplets, np.ones_like(triplets[..., :1])], axis=4).swapaxes(3, 4)
        across = np.einsum("nktcd,nd->nktc", triplets, line)
        apart = np.abs(across - np.roll(across, 1, axis=3)).min(axis=3)
        good = (np.abs(np.linalg.det(np.nan_to_num(matrix))) > 1e-3) & (apart > 1e-3)
        sound = sound & good.all(axis=1)
        matrix = np.where(good[..., None, None], matrix, np.eye(3))
        weights = np.linalg.solve(matrix, epipole[:, None, None, :, None])[..., 0]
        corners.append(matrix)
        barycentric.append(np.where(good[..., None], weights, 1))

    homographies = corners[1] * (barycentric[1] / barycentric[0])[..., None, :] @ np.linalg.inv(corners[0])
    roots = np.linalg.eigvals(homographies[:, 0] @ np.linalg.inv(homographies[:, 1]))
    others = np.roll(roots, 1, axis=2)
    ratios = np.where(np.abs(roots) < np.abs(others), roots / others, others / roots)
    return np.where(sound, np.abs(ratios - 1).min(axis=2), np.nan)


def homology_costs(target, references):
    ordered = np.sort(homology_deviations(target, references), axis=1)
    return ordered[np.arange(len(ordered)), (np.isfinite(ordered).sum(axis=1) - 1) // 2]


def resection_costs(target, references):
    """The relative residual of a least-squares affine camera with a translation for each pose."""
    seen = np.isfinite(target[..., 0]).ravel()
    x = normalised(target).reshape(26, 2)[seen]
    offsets = np.repeat(np.eye(2), 13, axis=0)
    costs = []
    for reference in references:
        design = np.hstack([reference.reshape(26, 3), offsets])[seen]
        costs.append(np.linalg.norm(x - design @ np.linalg.lstsq(design, x)[0]) / np.linalg.norm(x))
    return np.array(costs)


def batch_alignment(costs, penalty, cyclic):
    """The whole table of path costs, and each cell's step, by the textbook recurrence."""
    samples, phases = costs.shape
    totals, steps, spread = np.zeros((samples, phases)), np.zeros((samples, phases), int), 0.0
    for sample, row in enumerate(costs):
        spread += max(0.1, 1 / (sample + 1)) * (row.std() - spread)
        for phase in range(phases):
            options = []
            for step, price in enumerate(penalty):
                origin = phase - step
                if cyclic:
                    before = totals[sample - 1, origin] if sample else 0
                elif origin == -1:
                    before = 0
                else:
                    before = totals[sample - 1, origin] if sample and origin >= 0 else np.inf
                options.append(before + price * spread)
            steps[sample, phase] = np.argmin(options)
            totals[sample, phase] = min(options) + row[phase] - row.min()
    return totals, steps
