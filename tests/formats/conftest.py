import numpy as np
import pytest
from format_writers import FPS, NEEDS, stick_walker

from streamstyle.pose.cameras import film
from streamstyle.pose.clip import Clip


@pytest.fixture(scope="session")
def solid():
    return stick_walker()


@pytest.fixture(scope="session")
def flat(solid):
    return film(Clip(np.arange(len(solid)) / FPS, solid)).joints.astype(float)


@pytest.fixture
def path(tmp_path):
    """Without a suffix, since formats are recognised from content."""
    return tmp_path / "walk"


@pytest.fixture
def write(request):
    if request.param in NEEDS:
        pytest.importorskip(NEEDS[request.param], reason="needs the mocap extra")
    return request.param
