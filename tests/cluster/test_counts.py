"""Calibrated cameras and the counter, behind `serve --workers`."""

import pytest
from evaluation.test_cameras import in_turn, site_of, visitor
from motions import bundled
from streamstyle.services import children

from streamstyle import Engine, Publisher, Subscriber
from streamstyle.learning.calibration import calibrate
from streamstyle.messages import Estimate
from streamstyle.model.file import save_model
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.transport.status import SourceClocks


def test_each_worker_has_every_cameras_calibration_and_tells_its_clocks(isolated, stack, tmp_path):
    walking, flags = bundled("walk-resection"), ["--workers", 2]
    site, clip = site_of(map(visitor, range(12)), walking), in_turn([100])
    for name in ("door", "hall"):
        save_model(calibrate(walking, site, camera=name), tmp_path / name)
        flags += ["--model", tmp_path / name]
    service = stack.enter_context(children.service_child(*flags))
    subscriber = stack.enter_context(Subscriber(service.estimates, ["estimate/", "sources/"]))
    subscriber.wait(120)
    sources = ("door", "hall", "yard", "shed")
    cameras = [Publisher(name, service.frames, skeleton=JOINT_NAMES, recorded=True) for name in sources]
    for camera in map(stack.enter_context, cameras):
        for t, pose in zip(clip.times, clip.joints, strict=True):
            camera.send(pose, t)
        camera.send([], 9.0)
    finals, clocks = {}, {}
    for _ in range(2000):
        message = subscriber.receive(30)
        if isinstance(message, Estimate) and message.final:
            finals[message.source] = message
        elif isinstance(message, SourceClocks):
            clocks |= message.t
        if clocks == dict.fromkeys(sources, 9.0) or message is None:
            break
    assert clocks == dict.fromkeys(sources, 9.0)
    assert [finals[name].calibrated for name in sources] == [True, True, False, False]
    (alone,) = Engine(tmp_path / "hall").classify(clip, "hall")
    assert finals["hall"].tally["votes"] == pytest.approx(alone.tally["votes"])
