"""A model file as an HTTP service. docs/serving.md has the contract.

A supervisor process watches the model file (`_watcher`) and posts what is in force in
`_shared_state`, which each worker process follows (`_worker`). In a worker, a request goes through
`_http`, `_access` and `_routes`, and `_request` reads its body.
"""

from demur.serve._run import run

__all__ = ["run"]
