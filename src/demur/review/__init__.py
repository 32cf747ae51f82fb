"""The loop around a model: the log of its decisions, their review, and the alarm."""

from demur.common.errors import needs_extra

with needs_extra("review"):
    from demur.review._answers import Answered
    from demur.review._export import export
    from demur.review._forget import forget
    from demur.review._monitor import monitor
    from demur.review._queue import Queued, answer, queue
    from demur.review._results import Monitoring
    from demur.review._trace import Trace, trace

__all__ = [
    "Answered",
    "Monitoring",
    "Queued",
    "Trace",
    "answer",
    "export",
    "forget",
    "monitor",
    "queue",
    "trace",
]
