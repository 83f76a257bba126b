"""Structured logs on standard error: an event and its fields, one line each, whatever the fields hold."""

import json
import logging
import re
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLAIN = re.compile(r"[\w./:@+*\[\]-]+", re.ASCII)


class LineFormatter(logging.Formatter):
    """JSON, or text with key=value. Both escape as JSON does, so no name can forge a line or an escape."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, event = record.levelname.lower(), record.getMessage()
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps({"time": time, "level": level, "event": event, **fields}, default=str)
        pairs = (f"{key}={_quoted(value)}" for key, value in fields.items())
        return " ".join((time, f"{level:7}", json.dumps(event)[1:-1], *pairs))


def _quoted(value: object) -> str:
    return str(value) if _PLAIN.fullmatch(str(value)) else json.dumps(value, default=str)


def configure_logs(style: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(as_json=style == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("streamstyle").setLevel(level.upper())
