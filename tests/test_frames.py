import numpy as np
import pytest
from streamstyle.services.monitor.figures import stick_figures

from streamstyle import Frame, InputError
from streamstyle.frames import decode_joints
from streamstyle.pose.joints import JOINT_NAMES

SIZE = (640, 480)
PIXELS = np.arange(100.0, 126).reshape(1, 13, 2)


@pytest.mark.parametrize("sent", [PIXELS, PIXELS / SIZE], ids=["pixels", "fractions"])
def test_joints_sent_with_a_size_decode_to_the_same_pixels(sent):
    binary = Frame.of(0, sent, JOINT_NAMES, size=SIZE)
    for frame in (binary, Frame(1, 0.0, JOINT_NAMES, sent.tolist(), size=SIZE)):
        values, scale = decode_joints(frame)
        np.testing.assert_allclose(values[..., :2] * scale, PIXELS, atol=1e-3)
        assert stick_figures(frame, [])[0].points == PIXELS.ravel().tolist()


def test_binary_joints_must_be_whole_people():
    with pytest.raises(InputError, match="100 bytes is not people x 17 joints"):
        decode_joints(Frame(1, 0.0, "coco17", bytes(100)))
