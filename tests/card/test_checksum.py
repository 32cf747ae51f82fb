"""A model file that has changed since it was written is refused."""

import hashlib
import json

import onnx
import pytest
from support import ROOT

import demur
from demur import InputError
from demur.card.checksum import verify_checksum
from demur.export import rebuild
from demur.export.graph.saving import graph_of, sealed
from demur.runtime.model import runner_of

OLD_FILE = ROOT / "tests" / "fixtures" / "format-1" / "ce.onnx"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("sealed") / "model.onnx"
    rebuild(OLD_FILE, path)
    return path


def test_the_file_ends_in_the_hash_of_the_rest_which_is_ordinary_metadata(path):
    content = path.read_bytes()
    digest = hashlib.sha256(content[:-64]).hexdigest()
    model = onnx.load(path)
    assert [entry.key for entry in model.metadata_props] == ["demur", "demur.checksum"]
    assert model.metadata_props[1].value == f"sha256:{digest}"
    assert model.SerializeToString() == sealed(graph_of(runner_of(path))) == content


def test_no_flipped_bit_passes(path):
    content = path.read_bytes()
    verify_checksum(content, "the file")
    card = content.rindex(b'"format"')
    places = [*range(0, len(content), 2003), *range(card - 20, card + 20), *range(-100, 0)]
    for place in places:
        for bit in range(8):
            damaged = bytearray(content)
            damaged[place] ^= 1 << bit
            with pytest.raises(InputError, match="does not match its checksum"):
                verify_checksum(bytes(damaged), "the file")


def edited(path, output, change):
    model = onnx.load(path)
    model.metadata_props[0].value = json.dumps(change(json.loads(model.metadata_props[0].value)))
    model.metadata_props.add(key="owner", value="claims")
    onnx.save(model, output)
    return output


def test_a_file_that_was_edited_on_purpose_can_be_resealed(path, tmp_path):
    changed = edited(path, tmp_path / "edited.onnx", lambda card: card | {"target": "result"})
    for use in demur.load, lambda source: rebuild(source, tmp_path / "new.onnx"):
        with pytest.raises(InputError, match="--reseal"):
            use(changed)
    rebuild(changed, tmp_path / "new.onnx", reseal=True)
    assert demur.load(tmp_path / "new.onnx").card.target == "result"
