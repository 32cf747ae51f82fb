"""The demo's synthetic insurance claims, in which words, a delay and the channel decide."""

import csv
from datetime import date, timedelta
from pathlib import Path
from random import Random

Row = dict[str, str]

_THINGS = ["phone", "laptop", "camera", "watch", "bicycle", "tablet"]
_PLACES = ["at home", "at work", "on holiday", "on the train", "in town", "at the gym"]
_ENDINGS = ["", ".", ". Please help!", ", receipt attached.", ". I need it for work."]
# How likely each story is to be paid, denied and investigated, before the delay and the channel.
_STORIES = {
    "Dropped my {thing} {place}": (150, 1, 1),
    "Spilled coffee on the {thing} {place}": (100, 1, 1),
    "My {thing} was stolen {place}, and the police have a report": (40, 1, 2),
    "The {thing} is worn out after years of use {place}": (1, 100, 1),
    "Found a few scratches on my {thing} {place}": (1, 30, 0.1),
    "Cannot remember what became of the {thing} {place}": (1, 1, 30),
    "Left my {thing} {place} and it was gone": (3, 1, 2),
}
_OUTCOMES = ["pay", "deny", "investigate"]
_DAYS_TO_FILE = 30


def write_tables(folder: Path) -> None:
    """A year of settled claims, a month like it, and two months in which a fraud spreads."""
    rng = Random(0)
    for name, first_day, n_days, n_rows, fraud_share in (
        ("claims", date(2024, 1, 1), 365, 6000, 0),
        ("march", date(2025, 3, 1), 31, 1000, 0),
        ("april", date(2025, 4, 1), 30, 1000, 0.3),
        ("may", date(2025, 5, 1), 31, 1000, 0.3),
    ):
        rows = [
            {"claim": f"{first_day:%y%m}-C{n:04}"}
            | _claim(rng, first_day + timedelta(n * n_days // n_rows), rng.random() < fraud_share)
            for n in range(n_rows)
        ]
        write_rows(folder / f"{name}.csv", rows)


def _claim(rng: Random, filed: date, is_fraud: bool) -> Row:
    """A fraud copies the claim that is paid most readily, so the model is sure and wrong."""
    story = next(iter(_STORIES)) if is_fraud else rng.choice(list(_STORIES))
    delay = rng.randrange(7) if is_fraud else int(rng.expovariate(1 / 14))
    channel = "web" if is_fraud else rng.choice(["web", "phone", "shop"])
    pay, deny, investigate = _STORIES[story]
    deny *= 100 if delay > _DAYS_TO_FILE else 1
    investigate *= 0.3 if channel == "shop" else 1
    outcome = "investigate" if is_fraud else rng.choices(_OUTCOMES, [pay, deny, investigate])[0]
    description = story.format(thing=rng.choice(_THINGS), place=rng.choice(_PLACES))
    return {
        "description": description + rng.choice(_ENDINGS),
        "happened": str(filed - timedelta(delay)),
        "filed": str(filed),
        "channel": channel,
        "amount": f"{rng.lognormvariate(5, 0.6):.2f}",
        "outcome": outcome,
    }


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: list[Row]) -> None:
    """Never over an existing file, which may be the user's own."""
    with path.open("x", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
