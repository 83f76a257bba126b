"""What an operator meets on the page: dead cameras, outages, filters, the keyboard and a phone."""

import colorsys
import itertools
import re
import signal
import threading
import time

import numpy as np
import pytest

from streamstyle.messages import END, Frame
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.transport.publisher import Publisher

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("aiohttp", reason="needs the monitor extra")

ROWS = "button.track"
POSE = np.random.default_rng(0).uniform(100, 400, (13, 2))
# A hidden page gets no animation frames.
HIDE = "() => { window.held = []; window.draw = requestAnimationFrame; requestAnimationFrame = (f) => held.push(f); }"
SHOW = "() => { requestAnimationFrame = draw; held.forEach((f) => draw(f)); }"
CUT_SHORT = """() => [...document.querySelectorAll(":is(.track, .source, aside) :not(canvas, .bar, .bar i)")]
    .filter((each) => each.checkVisibility() && each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map((each) => each.textContent)"""


class Cameras:
    """Live sources. `people` has the ids of those standing in each one's view; None ends a source."""

    def __init__(self, endpoint):
        self.people, self.stopping = {}, threading.Event()
        self.thread = threading.Thread(target=self.run, args=(endpoint,))

    def run(self, endpoint):
        with Publisher("cameras", endpoint, skeleton=JOINT_NAMES) as tracker:
            while not self.stopping.wait(0.1):
                for source, ids in list(self.people.items()):
                    if ids is None:
                        del self.people[source]
                        tracker.send_frame(END, source)
                    else:
                        poses = [POSE + np.array([400 * ord(name[-1]), 0]) for name in ids]
                        tracker.send_frame(Frame.of(time.time(), poses, JOINT_NAMES, ids=ids), source)


@pytest.fixture
def cameras(service, site):
    cameras = Cameras(service.frames)
    cameras.thread.start()
    yield cameras.people
    cameras.stopping.set()
    cameras.thread.join()


def row(page, name):
    return page.locator(ROWS).filter(has=page.locator(".name").get_by_text(name, exact=True))


def card(page, name):
    return page.locator(".source").filter(has=page.get_by_text(name, exact=True))


def test_a_rejection_names_its_source_and_cause_and_then_fades(page, service, site):
    page.goto(site.url)
    with Publisher("door", service.frames, recorded=True) as tracker:
        tracker.send_frame(Frame(1, 0.0, "body25", [[[1.0, 2.0]] * 17]))
    problem = page.locator("#problems li", has_text="door: a person has 17 joints, and the skeleton has 25")
    expect(problem).to_be_visible()
    expect(page.locator("#problems")).to_have_class(re.compile("warning"))
    expect(problem).to_contain_text(re.compile(r"ended \d+ s ago"))
    expect(page.locator("#problems")).not_to_have_class(re.compile("warning"))


def test_among_twenty_sources_a_dead_camera_differs_from_an_empty_room(page, site, cameras):
    cameras.update({f"room{index}": [] for index in range(20)})
    page.goto(site.url)
    expect(page.locator(".source .message")).to_have_text(["Nobody in view"] * 20)
    expect(page.locator("#empty")).to_be_hidden()

    cameras.update(room1=["a"], room2=["b"], room9=["c"])
    expect(page.locator(ROWS)).to_have_count(3)
    cameras.update(room1=[], room2=None)
    del cameras["room9"]
    expect(row(page, "c").locator(".action")).to_have_text("no frames")
    row(page, "c").click()
    expect(page.locator("#selected-reason")).to_contain_text("stopped sending frames")
    expect(page.locator(".source").first).to_contain_text(re.compile(r"No frames for \d+ s\s+room9"))
    expect(card(page, "room2").locator(".message")).to_have_text("Ended")
    expect(row(page, "a").locator(".action")).to_have_text("closed")
    expect(card(page, "room1").locator(".message")).to_have_text("Nobody in view")

    page.locator("#filter").fill("room9")
    expect(page.locator(".source .name")).to_have_text(["room9"])
    expect(page.locator(f"{ROWS} .where")).to_have_text(["room9"])
    expect(page.locator("#source-count")).to_have_text("18")
    expect(card(page, "room9")).to_contain_text(re.compile(r"No frames for [1-9]\d s"))
    cameras["room9"] = []
    expect(card(page, "room9").locator(".message")).to_have_text("Nobody in view")


def test_a_result_waits_for_a_hidden_page_and_a_reload(page, site, cameras):
    cameras["door"] = ["a"]
    page.goto(site.url)
    expect(row(page, "a")).to_be_visible()
    page.evaluate(HIDE)
    expect(page.locator("#link")).not_to_have_text("Live")
    cameras["door"] = []
    time.sleep(3)
    page.evaluate(SHOW)
    expect(row(page, "a").locator(".action")).to_have_text("closed")
    page.reload()
    expect(row(page, "a").locator(".action")).to_have_text("closed")


def test_a_duration_is_the_tracks_own(page, service, monitor, site):
    with Publisher("door", service.frames, skeleton=JOINT_NAMES, recorded=True) as tracker:
        for index in range(901):
            tracker.send(POSE, 1000 + index / 10)
        page.goto(monitor(service.estimates).url)
        tracker.send(POSE, 1090.1)
        expect(page.locator("#selected-reason")).to_contain_text("90 s")


@pytest.mark.parametrize("stopped", ["monitor", "service"])
def test_an_outage_shows_at_once_and_moves_neither_selection_nor_focus(page, service, site, cameras, stopped):
    cameras[stopped] = ["a", "b", "c"]
    page.goto(site.url)
    row(page, "b").press("Enter")
    row(page, "c").focus()
    process = site.process if stopped == "monitor" else service.process
    process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#link")).to_have_text(f"No {stopped}", timeout=9000)
        expect(page.locator("#health")).to_be_hidden()
        expect(page.locator(f"{ROWS}:visible")).to_have_count(0)
        time.sleep(2)
    finally:
        process.send_signal(signal.SIGCONT)
    expect(row(page, "c")).to_be_focused()
    expect(page.locator("#selected-name")).to_have_text(f"{stopped} / b")
    expect(row(page, "b")).to_have_attribute("aria-pressed", "true")


def test_a_filter_and_rows_that_close_move_neither_selection_nor_focus(page, site, cameras):
    cameras["hall"] = ["a", "b", "c", "d"]
    page.goto(site.url)
    row(page, "b").click()
    page.locator("#filter").fill("hall/d")
    expect(page.locator(ROWS)).to_have_count(1)
    seen = page.locator("#selected-reason").text_content()
    expect(page.locator("#selected-reason")).not_to_have_text(seen)  # it is still kept current
    expect(page.locator("#selected-name")).to_have_text("hall / b")
    page.locator("#filter").fill("")
    expect(row(page, "b")).to_have_attribute("aria-pressed", "true")

    row(page, "c").focus()
    for gone, order in (("a", "bcda"), ("c", "bdca"), ("b", "dbca")):
        cameras["hall"] = [name for name in cameras["hall"] if name != gone]
        expect(page.locator(f"{ROWS} .name")).to_have_text(list(order))
        assert row(page, "c").evaluate("row => row === document.activeElement")
    expect(page.locator("#selected-name")).to_have_text("hall / b")


def test_on_a_phone_nothing_is_cut_short_and_a_tap_shows_the_panel(page, site, cameras):
    names = [f"building-7-east-wing-ground-floor-corridor-camera-{index}" for index in range(6)]
    cameras.update({name: [f"person-with-a-long-badge-{index}"] for index, name in enumerate(names)})
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(site.url)
    expect(page.locator(f"{ROWS} .where")).to_have_text(names)
    row(page, "person-with-a-long-badge-1").click()
    expect(page.locator("#selected-name")).to_have_text(f"{names[1]} / person-with-a-long-badge-1")
    expect(page.locator("#selected-name")).to_be_in_viewport(ratio=1)
    expect(page.locator("#chart")).to_be_in_viewport(ratio=1)
    assert page.evaluate(CUT_SHORT) == [] and page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_tracks_colour_is_near_grey_or_another(page, site, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(site.url)
    read = "(index) => getComputedStyle(document.documentElement).getPropertyValue(`--track-${index}`)"
    colours = [np.array(list(bytes.fromhex(page.evaluate(read, index)[1:]))) / 255 for index in range(7)]
    assert min(colorsys.rgb_to_hsv(*colour)[1] for colour in colours) > 0.33
    assert min(np.linalg.norm(one - other) for one, other in itertools.combinations(colours, 2)) > 0.15
