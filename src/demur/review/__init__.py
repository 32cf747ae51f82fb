"""The loop around a model: the log of its decisions, their review, and the alarm."""

from demur.common.errors import needs_extra

with needs_extra("review"):
    from demur.review.answers.recording import Answered
    from demur.review.monitoring.results import Monitoring
    from demur.review.monitoring.status import monitor
    from demur.review.queues.files import Queued, answer, queue
    from demur.review.records.export import export
    from demur.review.records.forget import forget
    from demur.review.records.trace import Trace, trace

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
