import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import PIPE

import msgpack
import pytest
import zmq


class Service:
    """Stands where the service would."""

    def __init__(self, socket):
        self.socket = socket
        socket.subscribe(b"pose/")
        self.endpoint = f"tcp://127.0.0.1:{socket.bind_to_random_port('tcp://127.0.0.1')}"

    def frames(self):
        """Up to the end of the stream."""
        while True:
            assert self.socket.poll(60_000), "nothing was published"
            self.topic, body = self.socket.recv_multipart()
            frame = msgpack.unpackb(body)
            if frame.get("end"):
                return
            yield frame


@pytest.fixture
def service():
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        yield Service(socket)


@pytest.fixture
def cv2():
    return pytest.importorskip("cv2", reason="needs the camera extra", exc_type=ImportError)


@pytest.fixture
def blazepose(cv2):
    pytest.importorskip("ai_edge_litert", reason="needs the camera extra under Python 3.11 or 3.12")
    from streamstyle.formats.video import load_backend

    return load_backend("mediapipe")


@pytest.fixture
def start():
    """Starts `streamstyle` with these arguments, and kills it when the test ends."""
    started = []

    def start(*arguments, **options):
        command = [sys.executable, "-m", "streamstyle.services", *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    """Runs it to the end, and returns the exit status, the output and the errors."""

    def run(*arguments, **options):
        process = start(*arguments, **options)
        output, errors = process.communicate(timeout=400)
        return process.returncode, output, errors

    return run


@pytest.fixture
def camera(start, service):
    return lambda *arguments, **options: start("camera", "--to", service.endpoint, *arguments, **options)


@pytest.fixture
def write_video(cv2, tmp_path):
    def write(name, pictures, fps=25, codec="MJPG"):
        pictures = list(pictures)
        size = pictures[0].shape[1::-1]
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter_fourcc(*codec), fps, size)
        for picture in pictures:
            writer.write(picture)
        writer.release()
        return tmp_path / name

    return write


@pytest.fixture
def read_pictures(cv2):
    from streamstyle.video.capture import open_video

    def read(path):
        with open_video(path) as video:
            return [shot.picture for shot in video.shots(sampled=False)]

    return read


@pytest.fixture
def serve_http():
    """Serves `respond(handler)` on loopback, and returns the host and port."""
    servers = []

    def start(respond):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                try:
                    respond(self)
                except ConnectionError:
                    self.close_connection = True

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.05,), daemon=True).start()
        return f"127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def serve_mjpeg(cv2, serve_http):
    """An IP camera that sends each client `pictures()`, and then drops."""

    def start(pictures, fps):
        def respond(handler):
            handler.send_response(200)
            handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            handler.end_headers()
            for picture in pictures():
                jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                handler.wfile.write(part % (len(jpeg), jpeg))
                time.sleep(1 / fps)

        return serve_http(respond)

    return start


@pytest.fixture
def serve_file(serve_http):
    """A server without ranges. It may leave out the length, or stop after `sent` bytes."""

    def start(data, has_length=True, sent=None):
        def respond(handler):
            handler.send_response(200)
            if has_length:
                handler.send_header("Content-Length", str(len(data)))
            handler.end_headers()
            handler.wfile.write(data[:sent])

        return serve_http(respond)

    return start
