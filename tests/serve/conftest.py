import onnx
import pytest
from serving import serving
from support import complaints

from demur import Card
from demur.export.graph.saving import sealed


@pytest.fixture(scope="session")
def server(model_path):
    """Two workers and no keys. Tests must leave its cost and its model as they are."""
    with serving(model_path, "--workers", 2) as running:
        yield running


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    """A model of `complaints`, with text, dates, a quantity and a code."""
    from demur.export import to_onnx
    from demur.train import fit

    path = tmp_path_factory.mktemp("text") / "model.onnx"
    to_onnx(fit(complaints(300), "team", preset="fast"), path)
    return path


@pytest.fixture(scope="session")
def with_card(model_path, tmp_path_factory):
    """The path of a copy of the model in which these keys of the card are changed."""

    def change(**changes):
        model = onnx.load(model_path)
        (entry,) = [entry for entry in model.metadata_props if entry.key == "demur"]
        card = Card.model_validate_json(entry.value)
        entry.value = card.model_copy(update=changes).model_dump_json()
        path = tmp_path_factory.mktemp("changed") / "model.onnx"
        path.write_bytes(sealed(model))
        return path

    return change
