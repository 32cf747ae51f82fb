"""Small tables and ways to run demur, for every test."""

import csv
import io
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
VEHICLE = ROOT / "src" / "demur" / "cli" / "vehicle.csv"


def claims(n_rows, seed=0):
    """Rows with numbers, categories, missing values and three overlapping classes."""
    rng = np.random.default_rng(seed)
    rows = []
    for _ in range(n_rows):
        amount, age = round(rng.uniform(100, 900), 2), int(rng.integers(18, 80))
        region, channel = rng.choice(["north", "south", "NA", "île"]), rng.choice(["01", "1", ""])
        scores = [(500 - amount) / 80, (amount - 500) / 80 + 2 * (region == "NA"), (age - 60) / 6]
        outcome = np.argmax(scores + rng.gumbel(size=3))
        rows.append(
            {
                "amount": amount,
                "age": None if rng.random() < 0.05 else age,
                "region": str(region),
                "channel": str(channel),
                "outcome": ["pay", "deny", "inspect"][outcome],
            }
        )
    return rows


def complaints(n_rows, seed=0):
    """Synthetic rows in which words, the gap between two dates, a rate and a code decide `team`."""
    rng = np.random.default_rng(seed)
    topics = {
        "billing": ["invoice", "refund", "charged twice", "overcharged"],
        "delivery": ["parcel", "courier", "never arrived", "café doorstep"],
        "repair": ["broken", "cracked", "won't start", "leaking"],
    }
    filler = ["the", "my", "please", "again", "today", "help", "order", "about", "very", "still"]
    rows = []
    for _ in range(n_rows):
        team = str(rng.choice(list(topics)))
        topic = team if rng.random() < 0.85 else rng.choice(list(topics))
        words = [*rng.choice(filler, rng.integers(3, 9)), rng.choice(topics[topic])]
        message = " ".join(rng.permutation(words)).capitalize() + rng.choice([".", "!", "", "?"])
        ordered = date(2022, 1, 1) + timedelta(int(rng.integers(700)))
        gap = int(rng.integers(1, 30) + 20 * (team == "repair"))
        shop = int(rng.integers(20)) * 3 + (
            list(topics).index(team) if rng.random() < 0.5 else int(rng.integers(3))
        )
        rows.append(
            {
                "message": "" if rng.random() < 0.03 else message,
                "ordered": f"{ordered:%d/%m/%Y}",
                "received": f"{ordered + timedelta(gap)} {rng.integers(24):02}:30:00",
                "discount": f"{rng.uniform(0, 30) + 8 * (team == 'billing'):.1f}%",
                "shop": 1000 + shop * 7,
                "items": int(rng.integers(1, 6)),
                "channel": str(rng.choice(["web", "phone"])),
                "team": team,
            }
        )
    return rows


def write_csv(path, rows, **dialect):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **{"lineterminator": "\n", **dialect})
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(source, **dialect):
    """The rows of a file, or of text."""
    text = source.read_bytes().decode("utf-8-sig") if isinstance(source, Path) else source
    return list(csv.DictReader(io.StringIO(text, newline=""), **dialect))


def command(*arguments):
    return [sys.executable, "-m", "demur.cli", *map(str, arguments)]


def run_demur(*arguments, status=0, **options):
    """Run the command in its own process, and check its exit status."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result
