"""A camera's password stays out of names and messages."""

import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streamstyle.services.camera.addresses import Address, is_address

from streamstyle.errors import InputError
from streamstyle.limits import check_name

PLACES = [
    "rtsp://viewer:{}@door.example:554/live",
    "rtsp://viewer:{}@door.example",
    "http://door.example/video.cgi?user=viewer&pwd={}",
    "http://door.example/video.cgi?x={}&channel=2",
    "rtsp://door.example/user=viewer_password={}_channel=1.sdp",
    "rtsp:/viewer:{}@door.example/live",
    "viewer:{}@door.example/live",
]


@given(
    st.sampled_from(PLACES),
    st.lists(st.text("@/?#:&=%[]; ", min_size=1, max_size=2), max_size=3),
    st.booleans(),
)
def test_no_part_of_a_password_is_in_a_name_or_an_error(place, marks, is_number):
    word = "7391" if is_number else "Qzx"
    url = place.format(word + "".join(mark + word for mark in marks))
    assert is_address(url)
    try:
        address = Address(url)
        check_name(address.name, "the source")
        said = f"{address} {address.file_name}"
    except InputError as error:
        said = str(error)
    assert word.lower() not in re.sub(r"-[0-9a-f]{6}\b", "", said).lower() and "viewer" not in said


def test_streams_of_one_host_have_different_names():
    paths = [
        "",
        "/1",
        "/2",
        "/cam?channel=1",
        "/cam?channel=2",
        "/cam?pwd=a&channel=3",
        "/cam?token=a",
        "/cam?mail=a@b",
    ]
    paths += [f"/user=u_password=p_channel={channel}.sdp" for channel in (1, 2)]
    names = [Address(f"rtsp://u:p@door.example:554{path}").name for path in paths]
    assert len(set(names)) == len(paths) and names[0] == "door.example:554"


@pytest.mark.parametrize("place", [PLACES[0], PLACES[2], PLACES[4]])
def test_a_new_password_keeps_the_name(place):
    assert Address(place.format("S@mple9")).name == Address(place.format("other")).name
    assert Address(place.format("S@mple9")).name.startswith("door.example")


def test_a_file_is_not_an_address(tmp_path):
    (odd := tmp_path / "10:30@door.mp4").touch()
    assert not any(map(is_address, ["walk.mp4", "C:\\videos\\walk.mp4", "https_walks/a.mp4", str(odd)]))


def test_a_download_logs_in(serve_http):
    video = b"\0\0\0\x18ftypisom" + bytes(9000)

    def respond(handler):
        is_known = handler.headers["Authorization"] == "Basic " + base64.b64encode(b"me:a/b").decode()
        handler.send_response(200 if is_known else 401)
        handler.send_header("WWW-Authenticate", 'Basic realm="door"')
        handler.end_headers()
        handler.wfile.write(video)

    host = serve_http(respond)
    with Address(f"http://me:a%2Fb@{host}/my walk.mp4").download() as path:
        assert path.read_bytes() == video
    assert not path.exists()
    with pytest.raises(InputError, match=r"401.*password"), Address(f"http://me:x@{host}/a.mp4").download():
        pass


def test_a_download_that_breaks_off_is_not_called_damaged(serve_file):
    host = serve_file(b"\0\0\0\x18ftypisom" + bytes(9000), sent=5000)
    with pytest.raises(InputError, match="broke off"), Address(f"http://{host}/a.mp4").download():
        pass


@pytest.mark.parametrize("command", ["camera", "classify"])
def test_a_refusal_is_one_message_without_the_password(blazepose, serve_http, service, run, command):
    host = serve_http(lambda handler: handler.send_error(401, handler.path))
    flags = ["--to", service.endpoint] if command == "camera" else []
    status, output, errors = run(command, f"http://u:Qzx@{host}/video.cgi?pwd=S@Qzx", *flags)
    assert status == 2 and "Qzx" not in output + errors
    assert re.search(
        f"^Error: {host}-.{{6}}: it gives no pictures; the server answered 401.*\n\\Z", errors, re.M
    )


def test_a_second_address_is_not_repeated(run):
    status, _, errors = run("camera", "a.mp4", "rtsp://u:Qzx@door.example")
    assert status == 2 and "one camera" in errors and "Qzx" not in errors
