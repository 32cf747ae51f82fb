"""How many calls to a language model a small model takes over, with demur and with TRACER.

    pip install --no-deps tracer-llm==0.3.3  # it pins an older NumPy, which it does not need
    python benchmarks/language_model.py DATA [--only demur] [--setting loop]

DATA/reviewers/banking77_gpt4 holds GPT-4's answers to 4,081 messages. Both tools embed with
all-MiniLM-L6-v2, and may disagree with GPT-4 on 10% of what they take over. They start from the
first 1,000 or 3,000 answers and decide the last 1,000 messages. In the loop they start from 400,
and learn after each of nine periods from the messages that they passed on.

TRACER runs with its defaults, less its two boosted candidates, as it advises for many classes.
A stopped run resumes. To start afresh, delete benchmarks/work/language-model.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, Log, print_table

import demur
from demur import review
from demur.train import fit

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FOLDER = WORK / "language-model"
MAX_ERROR, HOLDOUT, SPOT_CHECK = 0.1, 0.3, 0.1
N_TESTED, N_FIRST, N_PERIODS = 1000, 400, 9
SETTINGS = "1000", "3000", "loop"


def periods_of(stream: pd.DataFrame) -> list[pd.DataFrame]:
    return [stream.loc[index] for index in np.array_split(stream.index[N_FIRST:], N_PERIODS)]


def counted(rows: pd.DataFrame, guesses: np.ndarray, is_taken: np.ndarray) -> dict[str, int]:
    """Count the calls that were taken over, and the wrong answers of the whole system."""
    answers = np.where(is_taken, guesses, rows["gpt4"])
    return {
        "rows": len(rows),
        "taken over": is_taken.sum(),
        "disagree": (answers != rows["gpt4"]).sum(),
        "wrong": (answers != rows["label"]).sum(),
        "gpt4 wrong": (rows["gpt4"] != rows["label"]).sum(),
    }


def demur_once(stream: pd.DataFrame, n_answers: int) -> dict[str, int]:
    model, held_out = FOLDER / f"{n_answers}.onnx", FOLDER / f"{n_answers}-held-out.csv"
    if not model.exists():
        answers = stream[["text", "gpt4"]][:n_answers]
        fit(answers, "gpt4", text_model=ENCODER, holdout=(HOLDOUT, held_out), output=model)
    rows = stream[-N_TESTED:]
    try:
        cost = demur.tune(model, held_out, max_error=MAX_ERROR).cost
    except demur.InputError as error:
        print(error)
        cost = 0
    decided = demur.load(model).predict(rows, cost)
    return counted(rows, decided.best_guess, ~decided.rejected)


def embeddings_of(stream: pd.DataFrame) -> np.ndarray:
    path = FOLDER / "embeddings.npy"
    if not path.exists():
        from sentence_transformers import SentenceTransformer

        texts = stream["text"].tolist()
        np.save(path, SentenceTransformer(ENCODER).encode(texts, normalize_embeddings=True))
    return np.load(path)


def tracer_decides(
    stream: pd.DataFrame, answered: pd.Index, rows: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Return TRACER's guesses for these rows, and which it takes over, from the answered ones."""
    import tracer

    traces, artifacts = FOLDER / "traces.jsonl", FOLDER / "tracer"
    answers = stream.loc[answered, ["text", "gpt4"]].set_axis(["input", "teacher"], axis=1)
    answers.to_json(traces, orient="records", lines=True)
    config = tracer.FitConfig(
        target_teacher_agreement=1 - MAX_ERROR,
        frontier_targets=(1 - MAX_ERROR,),
        skip_candidates=("gbt", "xgb"),
        verbose=False,
    )
    embeddings = embeddings_of(stream)
    if tracer.fit(traces, artifacts, embeddings[answered], config).manifest.selected_method is None:
        return np.full(len(rows), ""), np.zeros(len(rows), bool)
    routed = tracer.load_router(artifacts).predict_batch(embeddings[rows.index])
    return np.array(routed["labels"], object), np.asarray(routed["handled"])


def tracer_once(stream: pd.DataFrame, n_answers: int) -> dict[str, int]:
    rows = stream[-N_TESTED:]
    return counted(rows, *tracer_decides(stream, stream.index[:n_answers], rows))


def tracer_period(stream: pd.DataFrame, period: int) -> dict[str, int]:
    earlier = (np.load(FOLDER / f"passed-on-{at}.npy") for at in range(period))
    answered = pd.Index(np.concatenate([np.arange(N_FIRST), *earlier]))
    rows = periods_of(stream)[period]
    guesses, is_taken = tracer_decides(stream, answered, rows)
    np.save(FOLDER / f"passed-on-{period}.npy", rows.index[~is_taken])
    return counted(rows, guesses, is_taken)


def demur_period(stream: pd.DataFrame, period: int) -> dict[str, int]:
    """Renew the model, score a period, and have GPT-4 answer what is passed on.

    It works on a copy of the last period's folder, so a period that was stopped starts again.
    """
    folder, history = FOLDER / f"loop-{period}", stream[["text", "gpt4"]][:N_FIRST]
    model, log, scored = (folder / name for name in ("model.onnx", "log.db", "scored.csv"))
    shutil.rmtree(folder, ignore_errors=True)
    if period:
        shutil.copytree(FOLDER / f"loop-{period - 1}", folder)
        renewal = demur.renew(model, log, history=history, max_error=MAX_ERROR)
        print(f"period {period}:", *(step.words for step in renewal.steps), sep="\n  ")
    else:
        folder.mkdir()
        fit(history, "gpt4", text_model=ENCODER, output=model)
    rows, asked = periods_of(stream)[period], []

    def ask(row: dict) -> str:
        asked.append(int(row["id"]))
        return stream["gpt4"][asked[-1]]

    messages = rows[["text"]].reset_index(names="id")
    demur.score(model, messages, scored, log=log, id_column="id", spot_check=SPOT_CHECK)
    answers = [{"decision_id": c.decision_id, "answer": ask(c.row)} for c in review.take(log)]
    review.answer(log, answers, new_classes=sorted(set(stream["gpt4"])))
    guesses = pd.read_csv(scored)["best_guess"].to_numpy()
    return counted(rows, guesses, ~rows.index.isin(asked))


RUNS = {"demur": (demur_once, demur_period), "TRACER": (tracer_once, tracer_period)}


def run(stream: pd.DataFrame, tool: str, setting: str) -> None:
    once, in_period = RUNS[tool]
    log = Log(FOLDER / f"{tool}-{setting}.csv")
    for period in range(len(log.rows), N_PERIODS if setting == "loop" else 1):
        counts = in_period(stream, period) if setting == "loop" else once(stream, int(setting))
        log.add([{"from": setting, "tool": tool, "period": period, **counts}])


def summary() -> pd.DataFrame:
    paths = (FOLDER / f"{tool}-{setting}.csv" for setting in SETTINGS for tool in RUNS)
    logs = pd.concat(pd.read_csv(path, dtype={"from": str}) for path in paths if path.exists())
    sums = logs.groupby(["from", "tool"], sort=False).sum()
    shares = {
        "taken over": sums["taken over"] / sums["rows"],
        "disagreement": sums["disagree"] / sums["taken over"],
        "true error of all answers": sums["wrong"] / sums["rows"],
        "of GPT-4 alone": sums["gpt4 wrong"] / sums["rows"],
    }
    percent = pd.DataFrame(shares).map("{:.1%}".format, na_action="ignore").fillna("-")
    return percent.assign(rows=sums["rows"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=RUNS)
    parser.add_argument("--setting", choices=SETTINGS, action="append")
    options = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    stream = pd.read_csv(options.data / "reviewers" / "banking77_gpt4" / "stream.csv.gz")
    for setting in options.setting or SETTINGS:
        for tool in [options.only] if options.only else RUNS:
            run(stream, tool, setting)
    table = summary()
    table.to_csv(RESULTS / "language-model.csv")
    print_table(table)


if __name__ == "__main__":
    main()
