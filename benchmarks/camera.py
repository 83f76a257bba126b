"""`camera` against MediaPipe alone, on the video of a person given as the argument.

Without one it takes video/treadmill27.mp4 under STREAMSTYLE_SAMPLES. Start-up is left out of both.
"""

import os
import sys
from pathlib import Path
from time import perf_counter

import cv2
import mediapipe
import numpy as np
import zmq
from streamstyle.services.camera.publishing import publish_pictures

from streamstyle.transport.publisher import Publisher
from streamstyle.video.capture import Capture
from streamstyle.video.landmarks import SKELETON
from streamstyle.video.tracker import Tracker

from .tables import print_table
from .timing import elapsed

ROUNDS = 5


def mediapipe_alone(video):
    capture = cv2.VideoCapture(video)

    def process_all():
        while (picture := capture.read()[1]) is not None:
            pose.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))

    with mediapipe.solutions.pose.Pose() as pose:
        pose.process(np.zeros((64, 64, 3), np.uint8))
        return elapsed(process_all, perf_counter)


def camera(video, people):
    with zmq.Context() as context, context.socket(zmq.SUB) as service:
        service.rcvhwm = 0
        service.subscribe(b"")
        endpoint = f"tcp://127.0.0.1:{service.bind_to_random_port('tcp://127.0.0.1')}"
        with Publisher("bench", endpoint, skeleton=SKELETON) as publisher:
            while not publisher.wait(0.01):
                service.poll(10)  # a socket sends its subscription only when it is used
            with Capture(video) as capture, Tracker(people) as tracker:
                return elapsed(lambda: publish_pictures(capture, tracker, publisher), perf_counter)


def main():
    samples = Path(os.environ.get("STREAMSTYLE_SAMPLES", Path(__file__).parents[2] / "shared" / "samples"))
    video = sys.argv[1] if len(sys.argv) > 1 else str(samples / "video" / "treadmill27.mp4")
    if not Path(video).is_file():
        print("The camera was not timed: pass a video of a person.")
        return
    alone, one = map(
        min, zip(*[(mediapipe_alone(video), camera(video, 1)) for _ in range(ROUNDS)], strict=True)
    )
    frames = cv2.VideoCapture(video).get(cv2.CAP_PROP_FRAME_COUNT)
    times = {"MediaPipe alone": alone, "`camera`": one, "`camera --people 3`": camera(video, 3)}
    rows = [(name, f"{frames / seconds:.0f}", f"{seconds / alone:.2f}x") for name, seconds in times.items()]
    print_table(("Path", "Frames/s", "Time against MediaPipe alone"), rows)


if __name__ == "__main__":
    main()
