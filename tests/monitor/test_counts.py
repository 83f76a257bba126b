import pytest
from motions import walker

from streamstyle import Publisher
from streamstyle.pose.joints import JOINT_NAMES


def test_the_chart_shows_a_periods_visitors_and_their_share(service, monitor, page):
    expect = pytest.importorskip("playwright.sync_api").expect
    clips = [walker(("female", "male")[seed % 2], seed, seconds=5) for seed in range(16)]
    page.goto(monitor(service.estimates, "--every", "4s").url)
    expect(page.locator("#link")).to_have_attribute("data-state", "live")
    with Publisher("<b>door", service.frames, skeleton=JOINT_NAMES, recorded=True) as camera:
        for place, clip in enumerate(clips):
            for t, pose in zip(clip.times, clip.joints, strict=True):
                camera.send(pose, t + 10 * place)
    expect(page.locator("#counts-source")).to_have_value("<b>door")
    expect(page.locator("#counts-newest")).to_contain_text("% female")
    expect(page.locator("#counts-newest")).to_contain_text("not calibrated")
    expect(page.locator("#counts-newest")).to_contain_text(
        "an unknown number of visitors; incomplete: camera down"
    )
