import subprocess
import sys
import threading
from contextlib import ExitStack

import numpy as np
import pytest
import wire
import zmq
from streamstyle.services import children
from streamstyle.services.classifier.service import Service
from streamstyle.services.classifier.settings import Settings

from streamstyle.model.file import load_models
from streamstyle.model.simulation import simulate_walker
from streamstyle.pose.cameras import View, film


@pytest.fixture(scope="session")
def walks():
    """2D clips of simulated walkers, 8 s each."""
    model = next(model for model in load_models(()) if model.action == "walk")
    return [
        film(simulate_walker(model, model.classes[seed % 2], seconds=8, seed=seed), View(40 + 50 * seed, 10))
        for seed in range(3)
    ]


@pytest.fixture(scope="session")
def walk(walks):
    return walks[0]


@pytest.fixture(scope="session")
def walk_files(walks, tmp_path_factory):
    files = [tmp_path_factory.mktemp("walks") / f"walk{index}.npz" for index in range(len(walks))]
    for file, clip in zip(files, walks, strict=True):
        np.savez(file, joints=clip.joints, names=wire.NAMES, fps=30.0)
    return files


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def context():
    context = zmq.Context()
    yield context
    context.destroy(linger=0)


@pytest.fixture
def threaded(stack):
    """Starts a service in this process, which is quicker than `serve` and has the same sockets."""

    def start(**settings):
        service = Service(
            Settings(**{"frames": children.ANY_PORT, "estimates": children.ANY_PORT, **settings})
        )
        thread = threading.Thread(target=service.run, daemon=True)
        thread.start()

        def finish():
            service.stop()
            thread.join(wire.TIMEOUT)
            assert not thread.is_alive()

        stack.callback(finish)
        service.frames, service.estimates = service.receiver.endpoint, service.sender.endpoint
        service.shut_down = finish
        return service

    return start


@pytest.fixture
def serve(stack):
    """Starts `streamstyle serve`; `.log` holds its events."""

    def start(*arguments):
        log = []
        service = stack.enter_context(children.service_child(*arguments, on_event=log.append))
        service.log = log
        return service

    return start


@pytest.fixture
def spawn(stack):
    def start(*arguments):
        process = stack.enter_context(
            children.child(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        )
        stack.callback(process.stdout.close)
        stack.callback(process.stderr.close)
        return process

    return start


@pytest.fixture
def run():
    def run(*arguments, **options):
        command = [sys.executable, "-P", "-m", "streamstyle.services", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)

    return run


@pytest.fixture
def join(context):
    """A plain tracker and consumer, both known to the service."""

    def join(service, topics=("estimate/",)):
        consumer = wire.Consumer(context, service.estimates, topics)
        consumer.status()
        return wire.Tracker(context, service.frames).wait(), consumer

    return join
