"""A built wheel holds everything, and its demo works from outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from pages import first_line_missing
from serving import started
from support import ROOT

FOLDERS = ["src", "train", "export", "serve"]


def test_the_demo_runs_from_a_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=caches)
    expected = {
        str(Path(folder, name).relative_to(source / "src"))
        for folder, _, names in os.walk(source / "src", followlinks=True)
        for name in names
    }
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("demur/")} == expected
        wheel.extractall(site)

    with started(
        [sys.executable, "-m", "demur.cli", "demo"], cwd=tmp_path, PYTHONPATH=site
    ) as server:
        printed = server.log()
        curl = shlex.split(next(line for line in printed.splitlines() if line.startswith("curl")))
        assert curl[1] == f"{server.url}/predict"
        body = json.loads(curl[-1])
        results = [
            server.predict(body["rows"], cost=cost)["results"][0] for cost in (body["cost"], 0.3)
        ]
        assert server.http.get("/review").is_success
    assert [result["rejected"] for result in results] == [True, False]
    assert re.findall(r"^(No alarm[.:]|Alarm:)", printed, re.MULTILINE) == [
        "No alarm.",
        "No alarm:",
        "Alarm:",
    ]
    shown = (ROOT / "README.md").read_text().split("```text\n")[-1].partition("```")[0]
    assert first_line_missing(shown, printed) is None, printed
