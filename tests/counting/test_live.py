"""The live counter and its table, on a clock that the test turns."""

import csv
from contextlib import closing
from datetime import UTC

import pytest
from counting.scenes import in_order, track
from hypothesis import given
from hypothesis import strategies as st
from streamstyle.services.counter.metrics import CountCollector
from streamstyle.services.counter.table import CountTable

from streamstyle.counting.live import LiveCounter
from streamstyle.counting.periods import Schedule
from streamstyle.errors import InputError
from streamstyle.transport.status import FrameCounts, SourceClocks, Status

MINUTES = Schedule(60, True, UTC)
CLASSES = ("female", "male")
EVERY_TEN_SECONDS = in_order(*(track(n, 10 * n + 1, 10 * n + 4, vote=n % 2) for n in range(60)))


def run(counter, seconds, sent=(), down=(), service_down=(), shed=(), missed=(), on_tick=None):
    """Each argument but `sent` holds the seconds in which that is so. Returns the finished periods."""
    counts = []
    for now in seconds:
        if now not in service_down:
            for when, estimate in sent:
                if now - 1 < when <= now:
                    counter.take(estimate, when)
            frozen = min(down) if now in down else now
            counter.take_clocks(SourceClocks(1, {"door": frozen}, ("door",) * (now in shed)), now)
            instance = str(now > min(service_down, default=0))
            status = Status(1, (), 1, 0, 0.0, FrameCounts(), instance)
            counter.take_status(status, sum(now >= each for each in missed), now)
        finished = counter.tick(now)
        counts += finished
        if on_tick:
            on_tick(finished)
    return counts


def brief(counts):
    return [(count.people, *count.incomplete) for count in counts]


def test_an_empty_corridor_is_a_zero_once_a_whole_period_was_watched():
    counts = run(LiveCounter(MINUTES, None, 30), range(31, 190))
    assert brief(counts) == [(None, "counter_down"), (0,), (0,)]
    assert (counts[1].start, counts[1].end) == ("1970-01-01T00:01:00+00:00", "1970-01-01T00:02:00+00:00")
    assert counts[0].missed_seconds == 30


def test_visitors_fall_in_the_period_in_which_they_left():
    counts = run(LiveCounter(MINUTES, None, 0), range(1, 140), in_order(track(1, 55, 59.5), track(2, 57, 63)))
    assert brief(counts) == [(1,), (1,)]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("down", "camera_down"),
        ("service_down", "service_down"),
        ("shed", "shedding"),
        ("missed", "counter_behind"),
    ],
)
def test_a_fault_marks_its_periods_and_no_others(fault, cause):
    counts = run(LiveCounter(MINUTES, None, 0), range(1, 310), **{fault: range(100, 200)})
    assert brief(counts) == [(0,), (None, cause), (None, cause), (None, cause), (0,)]
    assert [count.missed_seconds for count in counts] == pytest.approx([0, 20, 60, 20, 0], abs=2)


def test_a_quick_restart_of_the_service_is_seen_and_its_open_tracks_are_counted():
    sent = [(when, estimate) for when, estimate in track(1, 70, 90) if when < 80]
    counts = run(LiveCounter(MINUTES, None, 0), range(1, 190), sent, service_down=[80])
    assert brief(counts) == [(0,), (1, "service_down"), (0,)]


def test_a_suspended_counter_blames_itself():
    counts = run(LiveCounter(MINUTES, None, 0), [*range(1, 70), *range(130, 250)])
    assert brief(counts) == [(0,), (None, "counter_down"), (None, "counter_down"), (0,)]


def test_a_named_camera_that_never_comes_is_reported_and_others_are_not():
    counts = run(LiveCounter(MINUTES, None, 0, ["hall"]), range(1, 130), EVERY_TEN_SECONDS)
    assert {count.source for count in counts} == {"hall"}
    assert brief(counts) == [(None, "camera_down")] * 2


def test_a_track_whose_final_estimate_was_missed_is_still_counted():
    counts = run(LiveCounter(MINUTES, None, 0), range(1, 70), track(1, 5, 9)[:-1], missed=[12])
    assert brief(counts) == [(1, "counter_behind")]


def test_metrics_have_totals_and_only_finished_shares():
    counter = LiveCounter(MINUTES, None, 0)
    collector = CountCollector(counter)

    def samples():
        return {(s.name, *s.labels.values()): s.value for m in collector.collect() for s in m.samples}

    run(counter, range(1, 62), EVERY_TEN_SECONDS, on_tick=collector.add)
    assert samples()["streamstyle_visitors_total", "door"] == 6
    assert not any(name == "streamstyle_share" for name, *_ in samples())
    run(counter, range(62, 70), EVERY_TEN_SECONDS, on_tick=collector.add)
    assert samples()["streamstyle_share", "door", "female", "best"] == 0.5
    assert samples()["streamstyle_periods_total", "door"] == 1


def run_with_table(path, start, end, is_killed=True, saves_last=True):
    counter = LiveCounter(MINUTES, None, start)
    with closing(CountTable(path)) as table:
        table.set_columns(CLASSES, ())
        for name, saved in table.resume(MINUTES).items():
            counter.resume(name, saved)
        checkpoint, older = path.with_name(f"{path.name}.open"), []

        def save(counts):
            older[:] = [checkpoint.read_bytes()] if checkpoint.exists() else []
            table.add(counts, counter.save())

        run(counter, range(start + 1, end + 1), EVERY_TEN_SECONDS, on_tick=save)
        if not is_killed:
            counter.count_departed()
            save([])
            table.add_provisional(list(counter.finish(end)))
        elif older and not saves_last:
            checkpoint.write_bytes(older[0])
    with path.open() as file:
        return list(csv.DictReader(file))


@given(st.lists(st.tuples(st.integers(2, 70), st.integers(0, 70), st.booleans(), st.booleans()), max_size=3))
def test_no_period_is_lost_or_doubled_whenever_the_counter_dies(tmp_path_factory, runs):
    path, now = tmp_path_factory.mktemp("counts") / "counts.csv", 0
    for seconds, pause, is_killed, saves_last in [(5, 0, True, True), *runs]:
        run_with_table(path, now, now + seconds, is_killed, saves_last)
        if is_killed:
            path.write_text(path.read_text() + "door,1970-01-01T00:0"[:pause])
        now += seconds + pause
    rows = run_with_table(path, now, 610)
    assert [row["start"][11:16] for row in rows] == [f"00:0{minute}" for minute in range(10)]
    for row in rows:
        assert row["people"] == "6" or (row["incomplete"] and row["people"] in ("", *"12345"))


@pytest.mark.parametrize("is_killed", [True, False])
def test_a_restart_keeps_the_open_periods_visitors(tmp_path, is_killed):
    rows = run_with_table(tmp_path / "counts.csv", 0, 40, is_killed)
    assert [row["people"] for row in rows] == ([] if is_killed else ["4"])
    (row,) = run_with_table(tmp_path / "counts.csv", 40, 70)
    assert (row["people"], row["share_female"], row["incomplete"]) == ("6", "0.5", "counter_down")


def test_without_its_checkpoint_the_table_says_where_to_go_on(tmp_path):
    run_with_table(tmp_path / "counts.csv", 0, 70)
    (tmp_path / "counts.csv.open").write_text("{")
    rows = run_with_table(tmp_path / "counts.csv", 180, 250)
    assert [row["people"] for row in rows] == ["6", "", "", "6"]


def test_a_full_disk_delays_rows_and_loses_none(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    counter = LiveCounter(MINUTES, None, 0)
    with closing(CountTable(tmp_path / "counts.csv")) as table:
        table.set_columns(CLASSES, ())
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            run(counter, range(1, 130), on_tick=lambda counts: table.add(counts, counter.save()))
        table.add([], counter.save())
    assert len((tmp_path / "counts.csv").read_text().splitlines()) == 3


def test_other_files_and_a_second_writer_are_refused(tmp_path):
    (tmp_path / "notes.csv").write_text("my,notes")
    with pytest.raises(InputError, match="not a table of counts"):
        CountTable(tmp_path / "notes.csv")
    assert (tmp_path / "notes.csv").read_text() == "my,notes"
    with closing(CountTable(tmp_path / "counts.csv")) as table:
        table.set_columns(CLASSES, ())
        with pytest.raises(InputError, match="another counter"):
            CountTable(tmp_path / "counts.csv")
        with pytest.raises(InputError, match="another --line"):
            table.set_columns(CLASSES, ("left", "right"))
