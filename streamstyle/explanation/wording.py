"""What pages and tables say to people about an estimate."""

CAVEAT = "An estimate is a statistical guess at a label in the training data, not a person's identity."

NOBODY_FOLLOWED = "nobody in it is seen for long enough, and with enough joints, to be followed"
