"""docs/onnx.md keeps up with the file that it specifies."""

import onnx
from support import ROOT

from demur import Card


def test_every_key_of_the_card_and_every_input_and_output_is_described(model_path):
    schema, graph = Card.model_json_schema(), onnx.load(model_path).graph
    names = {
        key
        for record in (schema, *schema["$defs"].values())
        for key in record.get("properties", ())
    }
    names |= {value.name for value in (*graph.input, *graph.output)}
    page = (ROOT / "docs" / "onnx.md").read_text()
    assert {name for name in names if f"`{name}`" not in page} == set()
