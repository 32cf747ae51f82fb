import onnx
import pytest
from serving import serving

from demur import Card
from demur.export._saving import sealed


@pytest.fixture(scope="session")
def server(model_path):
    """Two workers and no keys. Tests must leave its cost and its model as they are."""
    with serving(model_path, "--workers", 2) as running:
        yield running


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
