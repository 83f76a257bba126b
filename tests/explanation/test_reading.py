"""Reports as a browser shows them: on a phone, on a desktop and on paper."""

import re
from dataclasses import replace

import pytest

from streamstyle.evaluation import runs
from streamstyle.evaluation.report import report
from streamstyle.explanation.model_report import model_report
from streamstyle.explanation.recording_report import recording_report
from streamstyle.explanation.tracing import Study, source_frames
from streamstyle.learning.examples import Example
from streamstyle.learning.training import train
from streamstyle.model.model import Model
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import film

pytest.importorskip("matplotlib", reason="needs the plots extra")

A4_PIXELS = 703  # less the page's margins
CLASSES = [f"patients of the east wing, group {number}, walking without any aid" for number in range(7)]
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text")].map((text) => {
    const { a, b } = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
}))"""
STICKING_OUT = """() => [...document.querySelectorAll("svg text, td, th, li, dd, h4, figcaption")].filter((each) => {
    const own = each.getBoundingClientRect(), room = (each.closest("svg") ?? document.body).getBoundingClientRect();
    return own.left < room.left - 2 || own.right > room.right + 2;
}).map((each) => each.textContent)"""
LEGENDS = """() => [...document.querySelectorAll(".legend")].map((legend) =>
    [...legend.children].map((key) => [key.firstChild.outerHTML, key.lastChild.textContent]))"""


@pytest.fixture(scope="module")
def reports(walking):
    examples = []
    for seed in range(21):
        clip = simulate_walker(walking, "male", seconds=4, seed=seed)
        examples.append(
            Example(replace(clip, times=clip.times * (0.85 + seed % 7 / 20)), CLASSES[seed % 7], str(seed))
        )
    model = train(examples[:14], Model("groups", "resection", walking.reference))
    study = Study([walking, model], source_frames("walk", film(examples[-1].clip)))
    study.pool_views("walk", examples[-1].clip)
    found = runs.assess(examples[14:], [model], runs.Settings(draws=2, seed=7))
    return {
        "recording": recording_report("walk", study, study.traces),
        "model": model_report(model),
        "evaluation": report(found, ["clips.csv"], "group"),
    }


@pytest.mark.parametrize("kind", ["recording", "model", "evaluation"])
def test_a_report_can_be_read_on_a_phone_and_on_paper(page, reports, kind):
    page.set_viewport_size({"width": 390, "height": 800})
    page.set_content(reports[kind])
    assert page.evaluate(SMALLEST_TEXT) >= 9 and page.evaluate("document.documentElement.scrollWidth") <= 390
    legends = page.evaluate(LEGENDS)
    assert any(CLASSES[-1] in label for legend in legends for _, label in legend) or kind == "recording"
    assert all(len(set(side)) == len(legend) for legend in legends for side in zip(*legend, strict=True))
    assert {"FDA", "PCA + k-NN", "Phase", "DP path"} <= set(page.locator(".terms dt").all_text_contents())
    assert "Shen and Foroosh" in page.locator("section").last.text_content()

    page.set_viewport_size({"width": A4_PIXELS, "height": 1000})
    for scheme in ("light", "dark"):
        page.emulate_media(media="print", color_scheme=scheme)
        assert page.evaluate(STICKING_OUT) == []
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(31, 35, 40)"  # paper is white


def test_an_evaluation_names_its_inputs_and_gives_counts(reports):
    assert "Manifest: clips.csv. Label: group. Seed: 7." in reports["evaluation"]
    assert re.search(r"Balanced accuracy</dt><dd>[\d.]+<small>\d+ of 14</small>", reports["evaluation"])
