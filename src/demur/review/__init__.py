"""The loop around a model: the log of its decisions, their review, and the alarm."""

from demur.common.errors import needs_extra

with needs_extra("review"):
    from demur.review.answers.recording import Answered
    from demur.review.monitoring.results import Monitoring
    from demur.review.monitoring.status import monitor
    from demur.review.queues.files import Queued, answer, queue
    from demur.review.queues.programs import OpenCase, Reviewed, answer_with, take
    from demur.review.records.audit import decisions
    from demur.review.records.export import export
    from demur.review.records.forget import forget
    from demur.review.records.trace import Trace, trace

__all__ = [
    "Answered",
    "Monitoring",
    "OpenCase",
    "Queued",
    "Reviewed",
    "Trace",
    "answer",
    "answer_with",
    "decisions",
    "export",
    "forget",
    "monitor",
    "queue",
    "take",
    "trace",
]
