import io

import msgspec
from rich.console import Console
from rich.live import Live
from streamstyle.services.console.display import Lines, TrackTable

from streamstyle import Estimate
from streamstyle.reasons import REASONS
from streamstyle.transport.status import FrameCounts, Rejection, Status

ODDS = {"female": 0.91, "male": 0.09}
DECIDED = Estimate(
    *(1, "door", "7", 3.0, 4, (0, 0, 1, 1), "decided", None, "female", ODDS),
    *({"fda": ODDS, "pca": {"female": 0.4, "male": 0.6}}, "walk", 0.5, 3, {"walk": 3}, "model", False),
)


def like(**changes):
    return msgspec.structs.replace(DECIDED, **changes)


def drawn(*estimates, height=24):
    screen = io.StringIO()
    with Live(console=Console(file=screen, width=100, height=height), auto_refresh=False) as live:
        table = TrackTable(live)
        for estimate in estimates:
            table.show(estimate)
        table.refresh(None, "")
    return screen.getvalue()


def test_the_table_has_a_row_for_each_track_and_fits_the_terminal():
    (row,) = [line for line in drawn(like(repetitions=2), DECIDED).splitlines() if "door" in line]
    assert " ".join(row.split()) == "door 7 decided female 0.91 0.91 0.40 walk 3"
    crowd = drawn(*(like(track=str(index)) for index in range(200)), height=20)
    assert len(crowd.splitlines()) < 20 and "185 more" in crowd


def test_names_stay_text(capsys):
    hostile = like(source="[red]x[/red]", track="\x1b[2J")
    Lines(as_json=False).show(hostile)
    Lines(as_json=True).show(hostile)
    for text in (drawn(hostile), *capsys.readouterr().out.splitlines()):
        assert "[red]x[/red]" in text and "\x1b" not in text


def test_lines_are_printed_for_changes_and_then_sparingly(capsys):
    lines = Lines(as_json=False)
    for estimate in (
        like(t=2.8, state="uncertain"),
        DECIDED,
        like(t=3.2),
        like(t=5.0),
        like(t=5.2, final=True),
    ):
        lines.show(estimate)
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()] == [
        "t=2.8",
        "t=3.0",
        "t=5.0",
        "t=5.2",
    ]


def test_a_reason_comes_with_its_remedy_once(capsys):
    hidden = [like(track=name, state="no_action", reason="legs_not_visible", label=None) for name in "12"]
    lines, remedy = Lines(as_json=False), REASONS["legs_not_visible"].remedy
    for estimate in [*hidden, like(state="warming_up", reason="too_few_frames")]:
        lines.show(estimate)
    (note,) = capsys.readouterr().err.splitlines()
    assert note.endswith(remedy) and " ".join(drawn(*hidden).split()).count(remedy) == 1


def test_a_rejection_is_told_once_with_its_source_and_cause(capsys):
    lines = Lines(as_json=False)
    for count in (17, 18):
        rejection = Rejection("door\x1b", "joints", f"a person has {count} joints")
        lines.refresh(Status(1, (), 1, 0, 0.0, FrameCounts(), rejections=(rejection,)), "")
    (note,) = capsys.readouterr().err.splitlines()
    assert note.isprintable() and note.startswith("door") and "a person has 17 joints" in note
