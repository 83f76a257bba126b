"""`streamstyle serve`."""

from pathlib import Path
from typing import Any

import click

from streamstyle.errors import InputError
from streamstyle.transport.endpoints import ESTIMATES_ENDPOINT, FRAMES_ENDPOINT

from ..options.connection import setting

MODEL_HELP = "A model file or a bundled model's name; repeatable. By default, the bundled resection models."


@click.command()
@setting("--frames", default=FRAMES_ENDPOINT, metavar="EP", help="Listen here for trackers' frames.")
@setting("--estimates", default=ESTIMATES_ENDPOINT, metavar="EP", help="Publish estimates and status here.")
@setting("--connect", multiple=True, metavar="EP", help="Also subscribe to a tracker that binds; repeatable.")
@setting("--model", "models", multiple=True, metavar="M", help=MODEL_HELP)
@setting("--rate", default=5.0, metavar="N", help="Estimates for each track in a second of stream time.")
@setting("--silence", default=10.0, metavar="SECONDS", help="Close a source that is silent this long.")
@setting("--record", type=Path, metavar="OUT", help="Append every frame taken to this recording.")
@setting("--key", type=Path, metavar="FILE", help="The service's .key_secret file: turns on encryption.")
@setting("--allow", multiple=True, metavar="PATH", help="A client's .key, or a folder of them; repeatable.")
@setting("--insecure", is_flag=True, help="Listen beyond this machine without keys.")
@setting("--workers", type=int, metavar="N", help="Share the sources among this many Ray actors.")
@setting("--ray", metavar="ADDRESS", help="Run them on your Ray cluster: HOST:PORT, or auto.")
@setting("--worker-cpus", default=0.5, metavar="N", help="The CPUs that Ray reserves for each worker.")
@setting("--metrics", metavar="[HOST:]PORT", help="Serve Prometheus metrics here.")
@setting("--log-format", type=click.Choice(["text", "json"]), default="text", help="The form of log lines.")
@setting(
    "--log-level", type=click.Choice(["info", "warning", "error"]), default="info", help="The least to log."
)
def serve(
    key: Path | None,
    allow: tuple[str, ...],
    workers: int | None,
    ray: str | None,
    worker_cpus: float,
    metrics: str | None,
    log_format: str,
    log_level: str,
    **rest: Any,
) -> None:
    """Classify the frames that trackers publish, and publish estimates.

    Ctrl-C or SIGTERM closes every track and exits. SIGHUP reads the model files again.
    """
    from streamstyle.transport.keys import ServerKeys

    from ..classifier.lifecycle import run_process
    from ..classifier.logs import configure_logs
    from ..classifier.settings import Settings

    configure_logs(log_format, log_level)
    if bool(key) != bool(allow):
        raise InputError("--key and --allow go together: keys protect nothing without a list of clients")
    if ray and workers is None:
        raise InputError("--ray needs --workers N")
    settings = Settings(keys=ServerKeys.load(key, allow) if key else None, **rest)

    def create() -> Any:
        if workers is not None:
            from ..cluster.front import Front
            from ..cluster.plan import Plan

            return Front(settings, Plan(workers, ray or None, worker_cpus, key))
        from ..classifier.service import Service

        return Service(settings)

    run_process(create, metrics, settings.insecure)
