"""Users' files. Each reader returns `Keypoints` as the file has them, and `to_clip` makes a `Clip` of any."""
