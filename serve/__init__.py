"""A model file as an HTTP service. docs/serving.md has the contract.

A supervisor process watches the model file (`_watcher`) and posts what is in force in
`_shared_state`, which each worker process follows (`_worker`). In a worker, a request goes through
`_http`, `_access` and `_routes`. One for decisions then takes the `_pipeline`: `_predict` or
`_inference` reads it, `_checking` and `_deciding` follow, and `_log` commits it.
"""

from demur.serve._run import run

__all__ = ["run"]
