"""Estimates of people who walk in straight lines, as the service would send them."""

import numpy as np

from streamstyle.messages import Estimate

HEIGHT, SPEED = 200.0, 160.0


def tally(vote, spread=0.5, threshold_doubt=0.25, separation_doubt=0.2):
    return {
        "votes": {"female": vote, "male": 1 - vote},
        "mix": {"female": 0.5, "male": 0.5},
        "spread": spread,
        "threshold_doubt": threshold_doubt,
        "separation_doubt": separation_doubt,
    }


def track(name, start, end, x=0.0, speed=SPEED, feet=400.0, size=(60, HEIGHT), vote=None, source="door"):
    """`x` is the place at `start`. Returns (time sent, estimate): the final one comes 2 s late."""
    times, sent = np.append(np.arange(start, end - 1e-6, 0.2), end).tolist(), []
    for seq, t in enumerate(times):
        middle, final = x + speed * (t - start), seq == len(times) - 1
        estimate = Estimate(
            v=1,
            source=source,
            track=str(name),
            t=t,
            seq=seq,
            box=(middle - size[0] / 2, feet - size[1], middle + size[0] / 2, feet),
            state="uncertain",
            reason=None,
            label=None,
            probability=None,
            classifiers=None,
            action=None,
            phase=None,
            repetitions=int(vote is not None),
            actions={},
            model="m",
            final=final,
            start=start,
            calibrated=False,
            tally=tally(vote) if final and vote is not None else None,
        )
        sent.append((t + 2 * final, estimate))
    return sent


def in_order(*tracks):
    return sorted((sent for each in tracks for sent in each), key=lambda sent: sent[0])
