import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
    pytest.importorskip("mediapipe", reason="needs the camera extra", exc_type=ImportError)
    return pytest.importorskip("cv2")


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
