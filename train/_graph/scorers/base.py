"""What the writer of a scorer is given."""

from collections.abc import Callable
from typing import Any

from demur.export.graph.stage import Stage
from demur.train._rows import Tensors as Tensors

Writer = Callable[[Stage, Any, Tensors], str]
"""Adds a scorer to a stage, and returns the name of its scores."""
