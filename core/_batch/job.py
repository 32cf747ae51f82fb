from demur._batch.summary import Summary

__all__ = ["Summary"]
