"""Why a track has no label, and what to do about it. The terminal, the monitor and the reports all read this."""

from typing import NamedTuple


class Reason(NamedTuple):
    summary: str  # a few words, for a row of a table
    meaning: str
    remedy: str

    @property
    def advice(self) -> str:
        return f"{self.meaning} {self.remedy}".strip()


REASONS = {
    "too_few_frames": Reason(
        "too few frames",
        "The track is too short, or its frames are too far apart, to show an action.",
        "Keep people in view for 3 s or more, at 10 or more frames a second.",
    ),
    "needs_size": Reason(
        "needs the image's size",
        "The coordinates are fractions of an image whose size was not given.",
        "Pass --size WIDTHxHEIGHT, or send size in each frame.",
    ),
    "legs_not_visible": Reason(
        "legs not visible",
        "The knees and ankles are mostly out of sight.",
        "Move the camera back or tilt it down, until people are seen from head to foot.",
    ),
    "implausible_cadence": Reason(
        "implausible cadence",
        "The motion is too fast or too slow to be real.",
        "Check --fps, or that each frame's t is its capture time in seconds.",
    ),
    "not_walking": Reason(
        "not walking",
        "No walking has been seen.",
        "Aim the camera where people take several steps. If this person did, check the frame rate and skeleton.",
    ),
    "action_not_seen": Reason(
        "action not seen",
        "None of the models' actions has been seen.",
        "Load a model of this action with --model, and keep the whole action in view.",
    ),
    "no_classifier": Reason(
        "no model classifies this action",
        "The action was recognised, but its model has no classifier.",
        "Record a walk, or make a classifier for this action with streamstyle train.",
    ),
    "too_few_repetitions": Reason(
        "too few steady repetitions",
        "A label needs two clear cycles in a row at one pace, or two repetitions of an action that does not loop.",
        "Record a longer stretch of straight, even walking, with both legs well tracked; or repeat the action.",
    ),
    "unfamiliar_input": Reason(
        "unlike the training data",
        "The joints are too unlike the model's training data to decide on.",
        "Check --skeleton and --tracker. If they are right, train a model on clips like these.",
    ),
    "weak_evidence": Reason(
        "weak evidence",
        "The motion does not lean far enough toward any class. Many people's never does.",
        "Run streamstyle calibrate to lessen the doubt about this site, or use the probability without a label.",
    ),
    "distorted_input": Reason(
        "squeezed or stretched",
        "The body's proportions are far from usual, as when the image is squeezed, stretched or turned.",
        "Check --size, the video's aspect ratio, and that x comes before y.",
    ),
    "too_short": Reason(
        "far shorter than the adults here",
        "This may be a child, and the model is unfit for children.",
        "If adults get this too, the camera has moved: run streamstyle calibrate again.",
    ),
    "model_cannot_decide": Reason(
        "the model gives no labels",
        "The model was not right often enough on held-out people to give labels.",
        "Train it on more people, or use its probabilities only.",
    ),
    "overloaded": Reason(
        "service overloaded",
        "The service closed the track early, to keep up with its other sources.",
        "Send fewer frames or sources, or add workers with serve --workers.",
    ),
}


def reason_for(code: str) -> Reason:
    """A newer service may send a code that is not in the table, which is then shown as it came.

    >>> reason_for("out_of_focus").summary
    'out of focus'
    """
    return REASONS.get(code) or Reason(code.replace("_", " "), "", "")
