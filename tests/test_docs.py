"""The manual: its examples run and print what it shows, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pages import PAGES, examples, first_line_missing
from postgres import postgres as postgres
from support import ROOT, VEHICLE, run_demur


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run_in_order_and_print_what_is_shown(page, tmp_path, request):
    needs_database = "$DATABASE" in page.read_text()
    database = request.getfixturevalue("postgres").new_database() if needs_database else ""
    if page.name != "tutorial.md":  # which starts in an empty folder
        shutil.copy(VEHICLE, tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code, shown in examples(page):
        shell = ["bash", "-e", "-o", "pipefail"] if language == "sh" else [sys.executable]
        result = subprocess.run(
            [*shell, "-c", code],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1", "DATABASE": database},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == 0, f"{code}\n{result.stdout}"
        assert first_line_missing(shown, result.stdout) is None, result.stdout


@pytest.mark.parametrize(
    ("shown", "missing"),
    [
        ("1,000 rows:   71.0% accepted\n...\nWrote ...", None),
        ("1,000 rows: 75.0% accepted", "1,000 rows: 75.0% accepted"),
        ("1,000 rows: 74% accepted", "1,000 rows: 74% accepted"),
        ("1,000 rows: 72.5 accepted", "1,000 rows: 72.5 accepted"),
        ("1,150 rows: 72.5% accepted", "1,150 rows: 72.5% accepted"),
        ("1,000 rows: 72.5% rejected", "1,000 rows: 72.5% rejected"),
        ("Wrote a.csv.\n1,000 rows: ...", "1,000 rows: ..."),
    ],
)
def test_shown_output_may_differ_a_little_in_numbers_but_not_in_words_or_order(shown, missing):
    assert first_line_missing(shown, "1,000 rows: 72.5% accepted\nand\nWrote a.csv.") == missing


def test_the_reference_is_what_the_commands_say():
    script = runpy.run_path(ROOT / "docs" / "write_reference.py")
    assert script["PAGE"].read_text() == script["reference"](), "run docs/write_reference.py"


def test_the_tutorials_tables_never_replace_a_users_file(tmp_path):
    (tmp_path / "march.csv").write_text("mine")
    assert "empty folder" in run_demur("demo", "--tables", tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
