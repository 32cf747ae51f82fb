import os
from functools import cache

import pytest
from support import claims, write_csv

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["BENTOML_DO_NOT_TRACK"] = "True"


@pytest.fixture(scope="session")
def claims_csv(tmp_path_factory):
    """The training table. `age` and `channel` have missing values; the target is `outcome`."""
    return write_csv(tmp_path_factory.mktemp("claims") / "claims.csv", claims(600))


@pytest.fixture(scope="session")
def model_with(tmp_path_factory, claims_csv):
    """The path of a small model with the given loss, at cost 0.2. Tests must not change it."""

    @cache
    def train(loss):
        from demur.export import to_onnx
        from demur.train import fit

        path = tmp_path_factory.mktemp("model") / "model.onnx"
        to_onnx(fit(claims_csv, "outcome", cost=0.2, loss=loss, preset="fast"), path)
        return path

    return train


@pytest.fixture(scope="session")
def model_path(model_with):
    return model_with("ce")
