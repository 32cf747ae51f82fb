"""`renew`: keeps a model true to its log. Only the challenger needs torch."""

from demur.common.errors import needs_extra

with needs_extra("review"):
    import filelock  # noqa: F401
    import sqlalchemy  # noqa: F401
