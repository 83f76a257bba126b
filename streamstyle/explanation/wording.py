"""What pages and tables say to people about an estimate."""

CAVEAT = "An estimate is a statistical guess at a label in the training data, not a person's identity."

NOBODY_FOLLOWED = "nobody in it is seen for long enough, and with enough joints, to be followed"

REASONS = {
    "too_few_frames": "Too few frames to see an action in.",
    "needs_size": "The coordinates are fractions, and the image size was not given.",
    "legs_not_visible": "The knees and ankles are mostly out of sight.",
    "implausible_cadence": "The motion is too fast or too slow. Check the frame rate.",
    "not_walking": "No walking has been seen.",
    "action_not_seen": "None of the models' actions has been seen.",
    "no_classifier": "The action was recognised, but its model has no classifier.",
    "too_few_repetitions": "One repetition can be chance, so a decision needs another.",
    "unfamiliar_input": "The joints are too unlike the training data to decide on.",
    "distorted_input": "The body is squeezed or stretched. Check the image size, and that x comes before y.",
    "weak_evidence": "The motion does not lean far enough toward any class.",
}
