"""The log: plain lines for a person, or one JSON object a line for a collector."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from app.errors import Refusal, as_refusal
from app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

log = logging.getLogger("inkseek")
events = logging.getLogger("inkseek.events")  # each request and job; too many for a terminal
events.setLevel(logging.WARNING)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def start_log(settings: Settings) -> bool:
    """For a process that runs until it is stopped. Says whether its log is JSON."""
    if settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty()):
        return False
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    events.setLevel(logging.INFO)
    return True


def report(what: str, error: Exception) -> Refusal | None:
    """Log an error, with its traceback if it is a fault in Inkseek."""
    refusal = as_refusal(error)
    log.error("%s: %s", what, refusal or error, exc_info=None if refusal else error)
    return refusal
