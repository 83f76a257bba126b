"""The manual's commands and examples run, and its links lead somewhere.

The protocol page's programs run in service/test_protocol_examples.py, and the camera page's bridge in camera/.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from motions import bundled, walker
from streamstyle.services import children
from streamstyle.services.cli import main

from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.joints import JOINT_NAMES

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    code = "".join(blocks(page, "sh") + re.findall(r"^    .*\n", PAGES[page].read_text(), re.MULTILINE))
    lines = re.findall(r"^ *streamstyle (.*)", code.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name, of simulated walkers."""
    folder, rows = tmp_path_factory.mktemp("manual"), ["file,action,subject,sex"]
    np.savez(folder / "walk.npz", joints=walker().joints, names=JOINT_NAMES, fps=30)
    for seed in range(12):
        label = ("female", "male")[seed % 2]
        clip = simulate_walker(bundled("walk-resection"), label, 5, seed=seed)
        np.savez(folder / f"{seed}.npz", joints=clip.joints, names=JOINT_NAMES, fps=30)
        rows.append(f"{seed}.npz,walk,p{seed},{label}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def shell(script, folder, **variables):
    environment = os.environ | variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_command_and_flag_exists(page):
    for name, *words in commands(page):
        known = {
            flag
            for option in main.get_command(None, name).params
            for flag in (*option.opts, *option.secondary_opts)
        }
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_replays_to_its_consumer(folder):
    (consumer,), (_, recording) = blocks("README.md", "python"), blocks("README.md", "sh")
    with children.service_child() as service:
        program = consumer.replace("Subscriber()", f"Subscriber({service.estimates!r})")
        program = program.replace("    for ", "    estimates.wait(60)\n    print('joined')\n    for ")
        with subprocess.Popen(
            [sys.executable, "-u", "-c", program], stdout=subprocess.PIPE, text=True
        ) as printing:
            try:
                assert printing.stdout.readline() == "joined\n"
                assert "female" in shell(recording, folder, STREAMSTYLE_TO=service.frames)
                assert any(line.startswith("walk 1 decided female") for line in printing.stdout)
            finally:
                printing.kill()


def test_the_python_page(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    engine, files, scikit, training = blocks("python.md", "python")
    for program, expected in (
        (engine, "1 decided {'female': 0.9"),
        (files, '"label": "female"'),
        (scikit, "[1. 1. 1.]\n[1. 1. 1.]\n['female']"),
    ):
        exec(program, {})
        assert expected in capsys.readouterr().out
    exec(training, {})
    assert bundled(str(folder / "mine.model")).name == "mine"


def test_the_training_page(folder):
    output = shell(*blocks("training.md", "sh"), folder)
    assert "Balanced accuracy" in output
    assert "Wrote mine.model" in output


def test_the_explain_examples(folder):
    pytest.importorskip("matplotlib")
    shell(
        "\n".join(
            shlex.join(["streamstyle", *words]) for words in commands("monitor.md") if words[0] == "explain"
        ),
        folder,
    )
    assert all((folder / name).stat().st_size for name in ("walk.explain.html", "paper.html", "numbers.csv"))


@pytest.mark.parametrize(
    "module",
    [
        ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for path in sorted(ROOT.glob("streamstyle/**/*.py"))
        if ">>> " in path.read_text()
    ],
)
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(import_module(module))
    assert (failed, attempted > 0) == (0, True)
