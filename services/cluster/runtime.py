"""Starts a private Ray or joins the user's, without the defaults that reach beyond this machine."""

import logging
import os
import secrets
import signal
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from streamstyle.compiled import can_cache
from streamstyle.errors import InputError
from streamstyle.optional import import_extra
from streamstyle.transport.endpoints import is_loopback

from .plan import Plan

log = logging.getLogger(__name__)

LEAST_OBJECT_STORE = 80 << 20  # bytes; only models pass through it
CONNECT_SECONDS = 5.0
ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # a call after the shutdown would start another Ray
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the working folder
}
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on every system, this keeps all of Ray on loopback
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # by default, every other program goes before Ray's actors
    "RAY_enable_metrics_collection": "0",
}


def import_ray(plan: Plan) -> Any:
    """Import Ray with our settings, which it reads only then, and which its processes inherit."""
    os.environ.update(ALWAYS)
    if plan.ray is None:
        # Any local user could otherwise run code through Ray's ports. The token is never written down.
        os.environ.update(PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex(32))
    plain_records = logging.getLogRecordFactory()
    ray = import_extra("ray", "cluster")
    logging.setLogRecordFactory(plain_records)  # Ray's would add a field to every line of our log
    return ray


@contextmanager
def joined(ray: Any, plan: Plan, insecure: bool) -> Iterator[None]:
    """Be part of Ray while open. Call it from the main thread."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    quiet = {"log_to_driver": False, "configure_logging": False}
    logging.getLogger("ray").setLevel(logging.ERROR)
    with ExitStack() as stack:
        folder = None if plan.ray else stack.enter_context(_private_folder())
        # Ray prints a coloured line at every retry, whatever it is told. Our log says what matters.
        stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        if folder:  # Ray would give each of its processes a second in turn, and they hold nothing to save
            stack.enter_context(patch("ray._private.node.Node.kill_all_processes", _kill_descendants))
        stack.callback(ray.shutdown)
        try:
            if plan.head:  # Ray would try for minutes
                socket.create_connection(plan.head, CONNECT_SECONDS).close()
            _start(ray, plan, folder, quiet) if folder else ray.init(plan.ray, **quiet)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            what = f"join Ray at {plan.ray}" if plan.ray else "start Ray"
            raise InputError(f"cannot {what}: {' '.join(str(error).split())}") from error
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's handler exits at once
        if not insecure and not is_loopback(ray.util.get_node_ip_address()):
            check_protection(os.environ)
        yield


def check_protection(environment: Mapping[str, str]) -> None:
    """Refuse a reachable Ray that asks for no token. Its settings are ours, or it would not have let us in."""
    if environment.get("RAY_AUTH_MODE", "token").lower() != "token":
        raise InputError(
            "this Ray cluster lets anyone who can reach it run code beside the workers: "
            "start it with RAY_AUTH_MODE=token, or pass --insecure"
        )
    if environment.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
        log.warning(
            "frames and estimates are encrypted between nodes, but Ray's own token is not: set RAY_USE_TLS"
        )


def _private_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError("Ray needs a temporary folder that it can write to: set TMPDIR") from error


def _start(ray: Any, plan: Plan, folder: str, options: dict[str, Any]) -> None:
    if not can_cache():  # each worker would compile, and again at each restart
        os.environ["NUMBA_CACHE_DIR"] = f"{folder}/kernels"
    # Even with the dashboard and usage statistics off, Ray starts a server that asks the cloud providers'
    # metadata addresses where it is running. No setting prevents that, and nothing here needs the server.
    with patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            num_cpus=plan.workers,
            num_gpus=0,
            resources={"TPU": 0},  # finding one would also ask a metadata address
            object_store_memory=LEAST_OBJECT_STORE,
            include_dashboard=False,
            _temp_dir=f"{folder}/r",  # Ray opens this one to everyone, and its sockets need short paths
            **options,
        )


def _kill_descendants(*_: object, **__: object) -> None:
    psutil = import_module("psutil")  # Ray brings it
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
