"""The page in real Chromium, against a real service and replay."""

import re
import signal
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from streamstyle.services.children import child, service_child
from streamstyle.services.demo import write_scenes

from streamstyle.messages import Frame
from streamstyle.model.file import load_model, save_model
from streamstyle.pose.cameras import View
from streamstyle.pose.joints import JOINT_NAMES
from streamstyle.reasons import REASONS
from streamstyle.transport.publisher import Publisher

expect = pytest.importorskip("playwright.sync_api").expect
pytest.importorskip("aiohttp", reason="needs the monitor extra")

ROWS = "button.track"
COUNT_COLOUR = """(canvas, name) => {
    const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += wanted.every((value, i) => data[at + i] === value);
    return count;
}"""


def eventually(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def shows_colour(canvas, name, pixels=20):
    eventually(lambda: canvas.evaluate(COUNT_COLOUR, name) >= pixels)


def colour_of(row):
    return re.search(r"--track-\d", row.get_attribute("style"))[0]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenes") / "pair.rec"
    write_scenes(path, {"hall": [View(45, 15), View(30, 15)]}, 120)
    return path


def open_idle(page, site):
    page.goto(site.url)
    expect(page.locator("#source-count")).to_have_text("0")
    expect(page.locator("#empty")).to_contain_text("streamstyle replay FILE")


def test_walkers_are_drawn_estimated_and_aligned(page, stack, service, site, pair):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_idle(page, site)
    stack.enter_context(child("replay", pair, "--to", service.frames, "--speed", 2, "--loop"))

    rows, stage = page.locator(ROWS), page.locator(".source canvas")
    expect(rows.locator(".state")).to_have_text(["decided: female", "decided: male"])
    expect(rows.first.locator(".action")).to_have_text(re.compile(r"walk . \d+"))
    expect(rows.last.locator(".fda")).to_have_text(re.compile(r"0\.\d\dmale"))
    expect(rows.last.locator(".pca")).to_have_text(re.compile(r"[01]\.\d\d"))
    expect(page.locator("#frame-rate")).to_have_text(re.compile(r"^[1-9]\d+$"))
    colours = [colour_of(row) for row in rows.all()]
    assert len(set(colours)) == 2
    picture = stage.evaluate("canvas => canvas.toDataURL()")
    eventually(lambda: stage.evaluate("canvas => canvas.toDataURL()") != picture)

    stage.click(position={"x": stage.bounding_box()["width"] - 20, "y": 100})
    expect(page.locator("#selected-name")).to_have_text("hall / 2")
    expect(page.locator("#classes tbody th")).to_have_text(["female", "male"])
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for colour in colours:
            shows_colour(stage, colour, 200)
        shows_colour(page.locator("#chart"), colours[1])
        shows_colour(page.locator("#chart"), "--band", 10_000)
        shows_colour(page.locator("#matrix"), "--path")
    rows.first.press("Enter")
    expect(page.locator("#selected-name")).to_have_text("hall / 1")
    assert requests and all(url.startswith(site.url) for url in requests)

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_page_outlives_the_service_and_the_monitor(page, stack, monitor, spawn, pair):
    with ExitStack() as first:
        service = first.enter_context(service_child())
        first.enter_context(child("replay", pair, "--to", service.frames))
        site = monitor(service.estimates)
        page.goto(site.url)
        expect(page.locator(ROWS)).to_have_count(2)
        service.process.kill()
        expect(page.locator("#link")).to_have_text("No service")
        expect(page.locator("#empty")).to_contain_text(f"streamstyle serve --estimates {service.estimates}")
        expect(page.locator(ROWS)).to_have_count(0)

    stack.enter_context(service_child("--frames", service.frames, "--estimates", service.estimates))
    stack.enter_context(child("replay", pair, "--to", service.frames))
    expect(page.locator(ROWS)).to_have_count(2)
    shows_colour(page.locator("#matrix"), "--path")

    site.process.send_signal(signal.SIGINT)
    assert site.process.wait(20) == 0
    expect(page.locator("#empty-title")).to_have_text("The monitor has stopped")
    spawn("monitor", "--from", service.estimates, "--port", site.port)
    expect(page.locator(ROWS)).to_have_count(2)
    expect(page.locator("#link")).to_have_text("Live")


def test_each_model_gives_its_answer_at_its_own_threshold(page, stack, monitor, pair, tmp_path):
    walking = load_model("walk-resection")
    never = replace(walking.classifier.confidence, threshold=1.0, foreign_threshold=1.0)
    classifier = replace(walking.classifier, classes=("light", "heavy"), confidence=never)
    save_model(replace(walking, name="build", classifier=classifier), tmp_path / "build.model")
    service = stack.enter_context(
        service_child("--model", "walk-resection", "--model", tmp_path / "build.model")
    )
    stack.enter_context(child("replay", pair, "--to", service.frames, "--speed", 2))
    page.goto(monitor(service.estimates).url)
    expect(page.locator(".answer b")).to_have_text(["walk-resection", "build"])
    expect(page.locator(".answer .pill")).to_have_text(["decided: female", "uncertain"])
    expect(page.locator(".answer").last).to_contain_text(REASONS["model_cannot_decide"].remedy)
    expect(page.locator("#selected-reason")).to_contain_text(re.compile(r"cadence of \d+ a minute"))
    expect(page.locator("#selected-calibration")).to_contain_text("Not calibrated")


def test_names_stay_text_and_trouble_is_named(page, service, site):
    source, person = "<img src=x onerror=document.title='hit'>", "__proto__<b>" + "é" * 110
    open_idle(page, site)
    pose = np.random.default_rng(0).uniform(100, 400, (13, 2))
    with Publisher(source, service.frames, skeleton=JOINT_NAMES, recorded=True) as tracker:
        tracker.send_frame(Frame(1, 0.0, "no such skeleton", b"123"))
        for index in range(150):
            tracker.send(pose, index / 30, [person])
        expect(page.locator(".source .name")).to_have_text([source])
        expect(page.locator("#selected-name")).to_have_text(f"{source} / {person}")
        expect(page.locator(f"{ROWS} .state")).to_have_text("no action")
        expect(page.locator(f"{ROWS} .reason")).to_have_text("not walking")
        expect(page.locator("#selected-remedy")).to_have_text(REASONS["not_walking"].remedy)
        expect(page.locator("#problems")).to_contain_text(f"{source}: unknown skeleton")
    expect(page.locator(f"{ROWS} .action")).to_have_text("closed")
    assert page.title() == "streamstyle monitor" and page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 1360


def test_two_hundred_tracks_are_listed_and_can_be_found(page, stack, service, site, tmp_path):
    write_scenes(tmp_path / "crowd.rec", {f"cam{i}": [View(45, 15)] * 5 for i in range(40)}, 8)
    open_idle(page, site)
    stack.enter_context(child("replay", tmp_path / "crowd.rec", "--to", service.frames, "--loop"))
    open_rows = page.locator(f"{ROWS}:not(.closed)")
    expect(open_rows).to_have_count(200)
    expect(page.locator(".source")).to_have_count(40)
    page.locator("#filter").fill("CAM39/")
    expect(open_rows.locator(".where")).to_have_text(["cam39"] * 5)
    expect(page.locator("#unlisted")).to_contain_text("5 of 200")
    expect(page.locator(".source .name")).to_have_text(["cam39"])
    expect(page.locator(".source .count")).to_have_text("5 people")


def test_a_page_from_another_origin_cannot_read_the_stream(page, stack, site, tmp_path):
    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=other.serve_forever, daemon=True).start()
    stack.callback(other.server_close)
    stack.callback(other.shutdown)
    read = """async (url) => [
        await fetch(`${url}settings`).then((response) => response.ok, () => false),
        await new Promise((resolve) => {
            const socket = new WebSocket(`${url.replace("http", "ws")}stream`);
            socket.onopen = () => socket.send("{}");
            socket.onmessage = socket.onclose = (event) => resolve(event.type === "message");
        }),
    ]"""
    page.goto(site.url)
    assert page.evaluate(read, site.url) == [True, True]
    page.goto(f"http://127.0.0.1:{other.server_port}/")
    assert page.evaluate(read, site.url) == [False, False]


def test_a_token_is_asked_for_and_taken_from_the_address(page, service, monitor):
    site = monitor(service.estimates, "--token", "a long secret & more + é")
    page.goto(site.url.partition("#")[0])
    expect(page.locator("#empty")).to_contain_text("with its token")
    page.goto(site.url)
    expect(page.locator("#link")).to_have_text("Live")


def test_the_web_demo_needs_no_set_up_and_says_that_it_is_simulated(page, spawn):
    demo = spawn("demo", "--web", "--speed", 2)
    page.goto(demo.url)
    expect(page.locator("#notice")).to_contain_text("Simulated walkers")
    expect(page.locator(f"{ROWS}:not(.closed)")).to_have_count(6)
    expect(page.locator(".state", has_text="decided").first).to_be_visible()
    demo.process.send_signal(signal.SIGINT)
    assert demo.process.wait(30) == 0
