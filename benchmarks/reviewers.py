"""Real reviewers: what `--reviewer-error` is worth, and whether `monitor` finds the worst of them.

    python benchmarks/reviewers.py DATA

Each fifth of the answered songs is decided by a model of the other songs, at cost 0.1. A rejected
song is billed at the share of its real answers that are wrong. The monitor sees no true genre.
"""

import logging
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, print_table

import demur
from demur import review
from demur.export import to_onnx
from demur.train import fit

COST = 0.1


def main(data: Path) -> None:
    songs = pd.read_csv(data / "reviewers/music/songs.csv.gz")
    answers = pd.read_csv(data / "reviewers/music/answers.csv.gz")
    is_wrong = answers.answer != answers.song.map(songs.set_index("song").label)
    songs["slip"] = songs.song.map(is_wrong.groupby(answers.song).mean())
    answered = songs.dropna(subset="slip").sample(frac=1, random_state=0)
    parts = [answered[at::5] for at in range(5)]
    models = [
        to_onnx(
            fit(songs.drop(part.index), "label", cost=COST, ignore=["song", "slip"]), f"{at}.onnx"
        )
        for at, part in enumerate(parts)
    ]
    for model, part in zip(models, parts, strict=True):
        demur.score(
            model,
            part.drop(columns="label"),
            "out.csv",
            log="log.db",
            id_column="song",
            spot_check=1,
        )
    for name, own in answers.groupby("by"):
        review.answer("log.db", own[["song", "answer"]], by=name, id_column="song")
    monitoring = review.monitor("log.db", drift=False)

    figures = {}
    for error in None, monitoring.reviewer_error:
        risks = []
        for model, part in zip(models, parts, strict=True):
            decided = model.predict(part, reviewer_error=error)
            true = np.where(
                decided.rejected, COST + part.slip, decided.best_guess != part.label
            ).mean()
            risks.append((demur.evaluate(model, part, reviewer_error=error).costs[0].risk, true))
        reported, true = np.mean(risks, 0)
        figures[f"risk with a reviewer error of {error or 0}"] = (
            f"reported {reported:.3f}, true {true:.3f}"
        )
    errors = is_wrong.groupby(answers.by).mean()
    named = [each.name for each in monitoring.reviewers if each.is_guessing]
    figures["no better than chance, and their true errors"] = ", ".join(
        f"{n} {errors[n]:.0%}" for n in named
    )
    figures["the team's true error"] = f"{is_wrong.mean():.3f}"
    table = pd.Series(figures, name="result").rename_axis("figure").to_frame()
    table.to_csv(RESULTS / "reviewers.csv")
    print_table(table)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(folder)
