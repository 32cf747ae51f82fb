"""The service of bentofile.yaml, from the folders beside this file.

A bento holds them as a clone does, with no demur installed: `src/demur/` is the package, and
`serve/` is found as its sub-package.
"""

import sys
from importlib import import_module, util
from pathlib import Path

# BentoML tries a tag such as demur:latest as a module first, which may import an installed demur.
# That is set aside, unless a program has begun to use it.
if not any(name.startswith("demur.") for name in sys.modules):
    _HERE = Path(__file__).parent
    _spec = util.spec_from_file_location(
        "demur",
        _HERE / "src" / "demur" / "__init__.py",
        submodule_search_locations=[str(_HERE / "src" / "demur"), str(_HERE)],
    )
    sys.modules["demur"] = util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["demur"])

Demur = import_module("demur.serve.service").Demur
