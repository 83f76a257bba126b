import json
import logging
import math

import msgpack
import msgspec
import numpy as np
import pytest
import wire
from hypothesis import given
from hypothesis import strategies as st
from streamstyle.services.classifier import sources
from streamstyle.services.classifier.decoder import Decoder
from streamstyle.services.classifier.logs import LineFormatter
from streamstyle.services.classifier.receiver import Rejections
from streamstyle.services.classifier.sources import Sources

from streamstyle import Engine
from streamstyle.limits import MAX_MESSAGE_BYTES, MAX_PART_BYTES, MAX_PEOPLE, MAX_SOURCES, MAX_TRACKS

GOOD = wire.message(0, np.arange(26.0).reshape(1, 13, 2) + 100)
BODY = msgpack.packb(GOOD)


def changed(**fields):
    return [b"pose/bad/", msgpack.packb({**GOOD, **fields})]


BAD = [
    ([b"pose/bad/"], "parts"),
    ([b"pose/bad/"], "parts"),
    ([b"pose/bad/", BODY, b"more"], "parts"),
    ([b"pose/bad/", BODY] * 2, "parts"),
    ([b"pose/bad/", BODY, b"pose/other/", BODY], "parts"),
    ([b"pose/bad/", b"pose/bad/"], "fields"),
    ([b"pose/bad/", *[BODY] * 3], "parts"),
    ([b"pose/bad/", *[b""] * 5000], "parts"),
    ([b"pose/bad/", b""], "msgpack"),
    ([b"pose/bad/", BODY[:-3]], "msgpack"),
    ([b"pose/bad/", BODY + b"\0"], "msgpack"),
    ([b"pose/bad/", b"\x81\xa1x" + b"\x91" * 100_000 + b"\0"], "msgpack"),
    ([b"pose/bad/", json.dumps(GOOD).encode()], "fields"),
    ([b"pose/bad/", msgpack.packb([1, 2])], "fields"),
    (changed(v=2), "fields"),
    (changed(t="noon"), "fields"),
    (changed(t=msgpack.ExtType(5, b"x")), "fields"),
    (changed(joints=bytes(MAX_MESSAGE_BYTES)), "too_large"),
    ([b"pose/bad", BODY], "topic"),
    ([b"pose/\xff/", BODY], "topic"),
    ([b"pose//", BODY], "name"),
    ([b"pose/a/b/", BODY], "name"),
    ([b"pose/a\nb\x1b[2J/", BODY], "name"),
    ([b"pose/" + b"a" * 129 + b"/", BODY], "name"),
    (changed(ids=["a/b"]), None),
    (changed(ids=[1, 2]), None),
    (changed(t=math.nan), None),
    (changed(t=None), None),
    (changed(skeleton="unheard of"), None),
    (changed(joints=b"12345"), None),
    (changed(joints=GOOD["joints"] * (MAX_PEOPLE + 1)), None),
]


def test_each_bad_message_is_counted_once_under_its_reason(threaded, join):
    tracker, consumer = join(threaded())
    before = {}
    for number, (parts, reason) in enumerate(BAD, 1):
        tracker.socket.send_multipart(parts)
        counts = consumer.counts(number)
        grown = {key: n - before.get(key, 0) for key, n in counts["rejected"].items() if n != before.get(key)}
        assert list(grown.values()) == [1] and reason in (None, *grown), (parts[:2], grown)
        before = counts["rejected"]
    assert counts["taken"] == 0 and "internal" not in before
    assert consumer.status()["tracks"] == 0


def test_bad_messages_between_good_ones_change_nothing(threaded, join, walk):
    tracker, consumer = join(threaded())
    tracker.walk("clean", walk)
    clean = consumer.final("clean")
    for index in range(len(walk.times)):
        tracker.socket.send_multipart(BAD[index % len(BAD)][0])
        tracker.socket.send_multipart([b"unknown/topic/", BODY])
        tracker.walk("bad", walk, index, index + 1, end=False, extra={"unknown": ["key"]}, recorded=True)
    tracker.send("bad", {"v": 1, "end": True})
    assert consumer.final("bad") == {**clean, "source": "bad"}
    counts = consumer.counts(3 * len(walk.times) + 2)
    assert (counts["taken"], sum(counts["rejected"].values())) == (2 * len(walk.times), len(walk.times))


def test_an_oversize_part_costs_only_its_own_connection(threaded, join, context, walk):
    service = threaded()
    tracker, consumer = join(service)
    broken = wire.Tracker(context, service.frames, immediate=1).wait()
    tracker.walk("door", walk, stop=100, end=False)
    broken.socket.send_multipart([b"pose/big/", bytes(MAX_PART_BYTES + 1)])
    tracker.walk("door", walk, start=100)
    expected = consumer.final("door")["probability"]
    broken.wait().walk("big", walk)
    assert consumer.final("big")["probability"] == expected


@pytest.fixture(scope="module")
def engine():
    return Engine()


def new_decoder(engine):
    return Decoder(engine, Rejections(), Sources(lambda connection: -math.inf))


def take(decoder, *frames, topic=b"pose/a/"):
    decoder.take([topic] * len(frames), [msgpack.packb(frame) for frame in frames], 0.0)


def test_gaps_in_seq_are_lost_unless_the_frames_came_and_were_rejected(engine):
    decoder = new_decoder(engine)
    take(decoder, *({**GOOD, "seq": seq} for seq in (5, 6, 9)))
    assert decoder.counts.lost == 2
    take(decoder, {**GOOD, "seq": 10, "t": "bad"}, {**GOOD, "seq": 11})
    take(decoder, *({**GOOD, "seq": seq} for seq in (0, 1, 2**64 - 1, -(2**63))))
    assert decoder.counts.lost == 2


def test_recent_rejections_are_named_with_their_cause_and_a_flood_hides_no_other_kind(engine):
    decoder = new_decoder(engine)
    for index in range(100):
        take(decoder, "rubbish", topic=b"pose/junk%d/" % index)
    take(decoder, {**GOOD, "skeleton": "body25", "joints": [[[1, 2]] * 17]}, topic=b"pose/door/")
    *flood, door = decoder.rejections.recent
    assert len(flood) == 10 and (door.source, door.reason) == ("door", "joints") and "17 joints" in door.cause
    decoder.rejections.tick(math.inf)
    assert decoder.rejections.recent == ()


def test_pictures_that_a_tracker_missed_are_lost_but_no_sign_of_overload(engine):
    decoder = new_decoder(engine)
    take(decoder, {**GOOD, "seq": 0}, {**GOOD, "seq": 1, "missed": 3}, {**GOOD, "seq": 2, "missed": -1})
    assert (decoder.counts.lost, decoder.counts.taken) == (3, 2)
    assert [source.lost for source in decoder.sources.by_key.values()] == [0]


def test_the_limit_on_sources_is_not_used_up_by_rubbish(engine, monkeypatch):
    monkeypatch.setattr(sources, "MAX_SOURCES", 3)
    decoder = new_decoder(engine)
    for index in range(10):
        take(decoder, "rubbish", topic=b"pose/junk%d/" % index)
    for index in range(5):
        take(decoder, GOOD, topic=b"pose/%d/" % index)
    take(decoder, {"v": 1, "end": True}, topic=b"pose/0/")
    take(decoder, GOOD, topic=b"pose/4/")
    assert (decoder.counts.taken, decoder.counts.rejected) == (4, {"fields": 10, "too_many_sources": 2})


@pytest.mark.parametrize("as_json", [False, True])
def test_rejections_are_logged_sparingly_and_cannot_forge_a_line(engine, caplog, as_json):
    decoder = new_decoder(engine)
    with caplog.at_level(logging.WARNING):
        for index in range(1000):
            take(decoder, GOOD, topic=f"pose/x\n\x1b[2J\u2028\x9b level=error {index}/".encode())
        take(decoder, {"v": 2}, topic=b"pose/door/")
        decoder.rejections.tick(math.inf)
    lines = [LineFormatter(as_json).format(record) for record in caplog.records]
    assert len(lines) == 5 and all(line.isprintable() for line in lines)
    assert "door" in lines[3] and "fields" in lines[3] and "997" in lines[4]


numbers = st.one_of(st.floats(), st.floats(0, 2000), st.integers(-(2**63), 2**64 - 1), st.none())
anything = st.recursive(
    st.one_of(numbers, st.booleans(), st.text(max_size=5), st.binary(max_size=30)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=6,
)
poses = st.lists(st.lists(numbers, min_size=2, max_size=2), min_size=13, max_size=13).map(lambda pose: [pose])
changes = st.one_of(
    st.dictionaries(st.sampled_from([*GOOD, "ids", "seq", "size", "recorded", "end"]), anything, max_size=2),
    st.fixed_dictionaries({"joints": poses | st.binary(min_size=156, max_size=156)}),
    st.fixed_dictionaries({"t": numbers}, optional={"size": st.tuples(numbers, numbers)}),
)


@given(
    st.lists(st.tuples(st.integers(0, 239), changes, st.integers(0, 400), st.binary(max_size=3)), max_size=12)
)
def test_fuzzed_walks_are_accounted_for_and_give_finite_estimates(engine, walk, edits):
    frames = [wire.message(t, joints[None]) for t, joints in zip(walk.times, walk.joints, strict=True)]
    bodies = [msgpack.packb(frame) for frame in frames]
    for index, change, offset, noise in edits:
        body = msgpack.packb({**frames[index], **change})
        bodies[index] = body[:offset] + noise + body[offset + len(noise) :] if offset % 2 else body
    decoder = new_decoder(engine)
    decoder.take([b"pose/fuzz/"] * len(bodies), bodies, 0.0)
    decoder.release_held(math.inf)
    counts = decoder.counts
    assert counts.taken + counts.ends + sum(counts.rejected.values()) == len(bodies)
    assert "internal" not in counts.rejected
    for estimate in [*engine.flush(), *engine.close()]:
        json.dumps(msgspec.to_builtins(estimate), allow_nan=False)


def test_the_real_limits_hold_under_a_memory_cap(serve, join, context, walk):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs prlimit")
    service = serve("--silence", 600, "--model", "walk-resection")
    resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    tracker, consumer = join(service, topics=("estimate/door/",))
    broken = wire.Tracker(context, service.frames, immediate=1).wait()
    broken.socket.send_multipart([b"pose/big/", bytes(100 << 20)], copy=False)
    frame = {**GOOD, "joints": walk.packed()[:3].tobytes(), "ids": [1, 2, 3], "recorded": True}
    for index in range(MAX_SOURCES + 100):
        tracker.send(index, frame)
    assert consumer.counts(MAX_SOURCES + 100)["rejected"] == {"too_many_sources": 100}
    status = consumer.bodies("status/")[-1]
    assert (status["sources"], status["tracks"]) == (MAX_SOURCES, MAX_TRACKS)
    assert status["refused_people"] == 3 * MAX_SOURCES - MAX_TRACKS
    tracker.send(0, {"v": 1, "end": True})
    consumer.counts(MAX_SOURCES + 101)
    tracker.walk("door", walk, recorded=True)
    assert consumer.final("door")["probability"]
