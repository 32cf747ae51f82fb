"""What training and the graph's encoder must agree on."""

from demur._kinds.category import learn_categories

__all__ = ["learn_categories"]
