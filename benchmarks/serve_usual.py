"""The usual service, to compare with: a sync API, pandas, LightGBM and BentoML's defaults."""

import os
import pickle
from pathlib import Path
from typing import Any

import bentoml
import pandas as pd


@bentoml.service(workers=1)
class Usual:
    def __init__(self) -> None:
        self.model = pickle.loads(Path(os.environ["USUAL_MODEL"]).read_bytes())

    @bentoml.api
    def predict(self, rows: list[dict[str, Any]], cost: float = 0.1) -> list[dict[str, Any]]:
        probabilities = self.model.predict_proba(pd.DataFrame(rows))
        guesses = self.model.classes_[probabilities.argmax(axis=1)]
        return [
            {"prediction": str(guess) if p > 1 - cost else "reject", "confidence": p}
            for guess, p in zip(guesses, probabilities.max(axis=1).tolist(), strict=True)
        ]
