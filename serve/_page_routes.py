"""The routes behind the service's pages."""

from demur.serve._access import Level
from demur.serve._page import decide_file, static_files
from demur.serve._route import (
    Request,
    Response,
    Route,
    Routes,
    computing,
    json_response,
    static_file,
)
from demur.serve._worker import Worker


def page_routes(worker: Worker) -> Routes:
    def table(request: Request) -> Response:
        return json_response(decide_file(request.body, worker.in_force()))

    files = {path: static_file(content, kind) for path, kind, content in static_files()}
    return files | {"/_table": {"POST": Route(Level.CLIENT, computing(table))}}
