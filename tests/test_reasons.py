"""The table of reasons is held to the code that gives them."""

import ast
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from streamstyle.services.cli import main

from streamstyle import decision
from streamstyle.engine.tracks import OBSTACLES
from streamstyle.reasons import REASONS

ROOT = Path(__file__).parents[1]


def codes_in(node):
    for each in ast.walk(node):
        if isinstance(each, ast.Constant) and re.fullmatch(r"[a-z]+(_[a-z]+)*", str(each.value)):
            yield each.value


def written_reasons():
    """Each string that the source gives to a `reason` or a Verdict, or returns from a `_reason`."""
    folders = ("streamstyle/decision.py", "streamstyle/engine/*.py", "services/classifier/service.py")
    for path in (path for pattern in folders for path in ROOT.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case (
                    ast.keyword("reason", value)
                    | ast.Assign([ast.Name("reason" | "unmatched")], value)
                    | ast.Call(ast.Name("Verdict"), [_, value, *_])
                    | (ast.FunctionDef("_reason") as value)
                ):
                    yield from codes_in(value)


def test_every_reason_that_the_code_can_give_has_its_remedy():
    written = set(written_reasons()) - {"walk"}
    assert {"overloaded", "action_not_seen", "weak_evidence"} <= written
    assert written | {*OBSTACLES, *decision.REASONS} <= set(REASONS)
    assert len({reason.summary for reason in REASONS.values()}) == len(REASONS)
    assert all(reason.meaning.endswith(".") and reason.remedy.endswith(".") for reason in REASONS.values())


@pytest.mark.parametrize("code", REASONS)
def test_a_remedy_names_only_commands_and_flags_that_exist(code):
    commands = {"classify", "serve", *re.findall(r"streamstyle (\w+)", REASONS[code].remedy)}
    helps = [CliRunner().invoke(main, [command, "--help"]) for command in commands]
    assert not any(each.exit_code for each in helps)
    for flag in re.findall(r"--\w+", REASONS[code].remedy):
        assert any(flag in each.output for each in helps)
