"""A model file as an HTTP service. docs/serving.md has the contract.

`_hosting` starts a supervisor, which watches the model file, and workers, which follow it through
`_state`. In a worker, `_app` admits a request to one of the `_routes`. One for decisions takes the
pipeline in `_deciding`, and is committed to the log by `_reviewing`.
"""

from demur.serve._hosting.run import run

__all__ = ["run"]
