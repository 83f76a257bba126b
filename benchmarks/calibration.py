"""What `calibrate` gains, and how often the intervals of `count` hold, at sites left out of training.

Each site's model is trained on the other four. Some of the site's people calibrate it, with one walk each, and
the rest are tested through the engine. The video sites are as their cameras saw them. A 3D site gets a few fixed
virtual cameras, before which each walk goes between two random places on the floor, with 2% of noise in its height.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import click
import numpy as np

from streamstyle.counting.shares import Votes, estimate_shares
from streamstyle.engine.engine import Engine
from streamstyle.evaluation.folds import fit_folds, split_sites
from streamstyle.learning.augmentation import with_noise
from streamstyle.learning.calibration import calibrate
from streamstyle.learning.examples import Example
from streamstyle.learning.fitting import assign_folds
from streamstyle.learning.observations import Observations
from streamstyle.learning.sites import Site, site_of_examples
from streamstyle.learning.training import observe_for_training, untrained_model
from streamstyle.pose.cameras import FOCAL_LENGTH, IMAGE_SIZE, View, followed_position, main_heading
from streamstyle.pose.joints import ANKLE

from .datasets import folder_option, walking_sites
from .tables import print_table

PEOPLE, LEAST_TESTED = 20, 8  # who calibrate, unless fewer than this would be left
CROSSING_SECONDS = 4.0
WALKS = 3  # of each person, at most
SHARES, VISITORS = (0.1, 0.3, 0.5, 0.7, 0.9), (30, 500)
WAYS = ("none", "labels", "mix", "labels and stature", "mix and stature")
MANY = 500
REPEATED = (f"{MANY} tracks", f"{MANY} tracks and stature")


def on_the_floor(clip, camera, rng):
    """A 3D walk as a fixed camera sees it. The camera looks at the hips of someone in the middle of the floor."""
    joints = (clip.joints - followed_position(clip)[:, None]) * rng.normal(1, 0.02)
    joints[..., 1] -= np.nanmedian(np.fmin(joints[:, ANKLE, 1], joints[:, ANKLE + 1, 1]))
    turn = View(camera.azimuth + rng.normal(0, 15), 0).axes(main_heading(clip.joints))
    start, end = rng.uniform([-1.5, 0.9, -1.5], [1.5, 0.9, 1.5], (2, 3))
    gone = (clip.times - clip.times[0]) / max(np.ptp(clip.times), CROSSING_SECONDS)
    seen = joints @ turn.T + (start + np.outer(gone, end - start))[:, None]
    tilt = np.radians(camera.elevation)
    seen = seen @ np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)], [0, -np.sin(tilt), np.cos(tilt)]])
    pixels = seen[..., :2] * FOCAL_LENGTH / (seen[..., 2:] + camera.distance) + np.divide(IMAGE_SIZE, 2)
    return with_noise(replace(clip, joints=pixels.astype(np.float32)), rng)


def at_cameras(examples, count, rng):
    """The site's walks at each of its cameras."""
    by_person = defaultdict(list)
    for example in examples:
        by_person[example.person].append(example)
    walks = [own[n] for own in by_person.values() for n in rng.permutation(len(own))[:WALKS]]
    if not walks[0].clip.is_3d:
        return [walks]
    cameras = [
        View(360 * (n + rng.random()) / count, rng.uniform(5, 25), rng.uniform(6, 9)) for n in range(count)
    ]
    return [[replace(e, clip=on_the_floor(e.clip, camera, rng)) for e in walks] for camera in cameras]


class Result(NamedTuple):
    example: Example
    lean: float  # P(female), or NaN
    label: str | None
    votes: Votes | None
    is_too_short: bool
    has_moved: bool


def tested(model, examples):
    engine, results = Engine([model], rate=1e-3, camera="camera"), []
    for example in examples:
        final = max(engine.classify(example.clip), key=lambda estimate: estimate.repetitions)
        votes = Votes.of(final.tally, final.calibrated) if final.tally else None
        results.append(
            Result(
                example,
                (final.probability or {}).get("female", np.nan),
                final.label,
                votes,
                final.reason == "too_short",
                bool(engine.problems),
            )
        )
    return results


def calibrated_models(model, site, walks, rng):
    """Each way's model, and the walks of the people who took no part. The mix given is the whole site's."""
    found = np.unique(site.observations.example)
    chosen = [rng.choice(found[site.people[found] == person]) for person in np.unique(site.people[found])]
    count, mix = min(PEOPLE, len(chosen) - LEAST_TESTED), np.mean(site.labels[chosen] == 0)
    while True:
        own, rest = np.split(rng.permutation(chosen), [count])
        if (
            min(np.bincount(site.labels[own], minlength=2))
            >= 3
            <= min(np.bincount(site.labels[rest], minlength=2))
        ):
            break
    labelled, models = site.of(own), [model]
    for camera in (None, "camera"):
        models.append(calibrate(model, labelled, None, camera))
        models.append(calibrate(model, replace(labelled, labels=None), {"female": mix}, camera))
    others = [walk for walk, person in zip(walks, site.people, strict=True) if person not in site.people[own]]
    return dict(zip(WAYS, models, strict=True)), others, count


def balanced(results, holds):
    by_class = [[holds(r) for r in results if r.example.label == name] for name in ("female", "male")]
    return np.mean([np.mean(own) for own in by_class])


def accuracy(results, threshold=0.5):
    return balanced(
        results, lambda r: r.lean > threshold if r.example.label == "female" else r.lean <= threshold
    )


def hindsight_thresholds(results):
    """From all of a camera's walks, the tested ones among them: the best one, and the classes' midpoint."""
    answered = sorted((r for r in results if r.votes), key=lambda r: r.lean)
    leans, votes = np.array([(r.lean, r.votes.votes["female"]) for r in answered]).T
    is_female = np.array([r.example.label == "female" for r in answered])
    best = max((leans[1:] + leans[:-1]) / 2, key=lambda threshold: accuracy(results, threshold))
    midpoint = (votes[is_female].mean() + votes[~is_female].mean()) / 2
    return {"best": best, "midpoint": np.interp(midpoint, np.sort(votes), leans)}


def on_many_visitors(model, site, walks, rng):
    """For each of REPEATED: a known mix of MANY tracks, which are half of the site's people over and over."""
    half = np.flatnonzero(assign_folds(site.people, site.labels, 2, rng) == 0)
    found = np.intersect1d(half, site.observations.example)
    drawn = rng.choice(found, MANY)
    takes = [site.observations.rows[site.observations.example == example] for example in drawn]
    visitors = Site(Observations.of_takes(takes, range(MANY), model), np.arange(MANY), site.tracker)
    mix = {"female": np.mean(site.labels[drawn] == 0)}
    models = (calibrate(model, visitors, mix, camera) for camera in (None, "camera"))
    return [tested(own, [walk for place, walk in enumerate(walks) if place not in half]) for own in models]


def intervals(results, rng):
    """For each number of visitors and share: whether the interval holds it, and its width. Walks are redrawn."""
    by_class = [[r.votes for r in results if r.example.label == name] for name in ("female", "male")]
    found = np.zeros((len(VISITORS), len(SHARES), 2))
    for row, people in enumerate(VISITORS):
        for column, share in enumerate(SHARES):
            total, women = Votes(), round(share * people)
            for own, count in zip(by_class, (women, people - women), strict=True):
                for votes, times in zip(own, rng.multinomial(count, [1 / len(own)] * len(own)), strict=True):
                    if votes:
                        total.add(votes, int(times))
            low, _, high = estimate_shares(total, people)["female"]
            found[row, column] = low <= share <= high, high - low
    return found


def measure_site(model, examples, cameras, draws, rng):
    """Each way's mean figures: the accuracy, the shares labelled and rightly labelled, and the intervals."""
    figures, spans = defaultdict(list), defaultdict(list)
    views = at_cameras(examples, cameras, rng)
    for walks in views:
        site, thresholds = site_of_examples(walks, model), hindsight_thresholds(tested(model, walks))
        for _ in range(draws * cameras // len(views)):
            models, others, count = calibrated_models(model, site, walks, rng)
            for way, own in models.items():
                results = tested(own, others)
                labelled = balanced(results, lambda r: r.label is not None)
                right = balanced(results, lambda r: r.label == r.example.label)
                faults = np.mean([(r.is_too_short, r.has_moved) for r in results], axis=0)
                figures[way].append((accuracy(results), labelled, right, *faults))
                spans[way].append(intervals(results, rng))
                for name, threshold in thresholds.items() if way == "none" else ():
                    figures[name].append((accuracy(results, threshold), 0, 0))
            for way, results in zip(REPEATED, on_many_visitors(model, site, walks, rng), strict=True):
                spans[way].append(intervals(results, rng))
    return count, *({way: np.mean(own, axis=0) for way, own in each.items()} for each in (figures, spans))


def site_mean(by_set, part, way):
    """A site's trackers share one vote."""
    sites = defaultdict(list)
    for (site, _), measured in by_set.items():
        sites[site].append(measured[part][way])
    return np.mean([np.mean(own, axis=0) for own in sites.values()], axis=0)


def report(by_set):
    ways, names = ("best", "midpoint", *WAYS), {key: "`{}`, {}".format(*key) for key in by_set}
    rows = [[names[key], own[0], *(f"{own[1][way][0]:.3f}" for way in ways)] for key, own in by_set.items()]
    means = {way: site_mean(by_set, 1, way) for way in ways}
    rows.append(["Mean of the sites", "", *(f"{means[way][0]:.3f}" for way in ways)])
    rows.append(["Walks labelled", "", "", "", *(f"{means[way][1]:.0%}" for way in WAYS)])
    rows.append(["Labels right", "", "", "", *(f"{means[way][2] / means[way][1]:.1%}" for way in WAYS)])
    for place, name in ((3, "Adults taken for children"), (4, "Walks while the camera seemed moved")):
        rows.append([name, "", "", "", *(f"{means[way][place]:.1%}" for way in WAYS)])
    print_table(
        ["Site", "People", "Best threshold", "True midpoint", *WAYS],
        rows,
        "Balanced accuracy after calibration",
    )
    ways = (*WAYS, *REPEATED)
    rows = [
        [names[key], *(f"{own[2][way][..., 0].mean():.0%}" for way in ways)] for key, own in by_set.items()
    ]
    spans = {way: site_mean(by_set, 2, way) for way in ways}
    for row, people in enumerate(VISITORS):
        rows.append([f"Held, {people} visitors", *(f"{spans[way][row, :, 0].mean():.0%}" for way in ways)])
        rows.append(["at the worst share", *(f"{spans[way][row, :, 0].min():.0%}" for way in ways)])
        rows.append(["Mean width", *(f"{spans[way][row, :, 1].mean():.2f}" for way in ways)])
    print_table(["Intervals that hold the share", *ways], rows, "Intervals")


def left_out_sites(data):
    """Each data set's name, its examples, and a model that has not seen its site."""
    (examples, is_tested), model = walking_sites(data), untrained_model("walk", "resection")
    folds, sets = split_sites(examples), {}
    models = fit_folds(model, observe_for_training(examples, model), examples, folds)
    for index in np.flatnonzero(is_tested):
        example = examples[index]
        sets.setdefault((example.site, example.clip.tracker), (models[folds[index]], []))[1].append(example)
    return dict(sorted(sets.items()))


@click.command(help=__doc__)
@folder_option("data")
@click.option("--cameras", default=12, help="For each 3D site.")
@click.option("--draws", default=5, help="Of the people who calibrate, for each of those.")
@click.option("--seed", default=1)
def main(data, cameras, draws, seed):
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(seed)
    report({key: measure_site(*own, cameras, draws, rng) for key, own in left_out_sites(data).items()})


if __name__ == "__main__":
    main()
