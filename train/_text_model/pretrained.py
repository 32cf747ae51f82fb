"""Opens a BERT-style encoder, and takes from it what the graph needs."""

import string
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from demur.common.errors import InputError, Option, needs_extra, quoted
from demur.export.graph.kinds.letters import N_CODE_POINTS, Alphabet, Role
from demur.export.graph.text_model.tokens import WordPieces
from demur.export.graph.text_model.transformer import Affine, Layer, Transformer

RECOMMENDED = "sentence-transformers/all-MiniLM-L6-v2"

# For each architecture, where its layers are, and each layer's parts in the order of `Layer`.
_PARTS = {
    "bert": (
        "encoder.layer",
        "attention.self.query attention.self.key attention.self.value attention.output.dense "
        "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    ),
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm "
        "ffn.lin1 ffn.lin2 output_layer_norm",
    ),
}
_MAX_WEIGHTS = 400_000_000
_NO_PIECE = 1  # the value of a character that no piece has


@dataclass(frozen=True)
class Pretrained:
    """A tokenizer and a network of the transformers library."""

    tokenizer: Any
    network: Any

    @classmethod
    def open(cls, name: str) -> "Pretrained":
        """By its name on Hugging Face, or from a folder. No code that comes with it is run."""
        with needs_extra("text"):
            import transformers
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        safely: dict[str, Any] = {"trust_remote_code": False}
        try:
            _check_architecture(name, transformers.AutoConfig.from_pretrained(name, **safely))
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **safely)
            _check_tokenizer(name, tokenizer.backend_tokenizer)
            network = transformers.AutoModel.from_pretrained(name, **safely).float().eval()
        except InputError:
            raise
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0][:300]
            raise _refusal(name, f"it cannot be opened ({cause})") from None
        if network.num_parameters() > _MAX_WEIGHTS:
            raise _refusal(name, f"it has over {_MAX_WEIGHTS:,} weights")
        return cls(tokenizer, network)

    def transformer(self, network: Any = None) -> Transformer:
        """With the weights of this copy of the network, or else its own."""
        network = network or self.network
        where, parts = _PARTS[network.config.model_type]
        embeddings = network.embeddings
        positions = embeddings.position_embeddings.weight
        if hasattr(embeddings, "token_type_embeddings"):
            positions = positions + embeddings.token_type_embeddings.weight[0]
        layers = map(attrgetter(*parts.split()), attrgetter(where)(network))
        return Transformer(
            tokenizer=self._word_pieces,
            tokens=embeddings.word_embeddings.weight.detach().numpy(),
            positions=positions.detach().numpy(),
            norm=_affine(embeddings.LayerNorm),
            layers=[Layer(*map(_affine, modules)) for modules in layers],
            n_heads=network.config.num_attention_heads,
            epsilon=embeddings.LayerNorm.eps,
        )

    @cached_property
    def _word_pieces(self) -> WordPieces:
        backend = self.tokenizer.backend_tokenizer
        prefix, pieces = backend.model.continuing_subword_prefix, {}
        for text, token in sorted(backend.get_vocab(with_added_tokens=False).items()):
            if rest := text.removeprefix(prefix):
                pieces[rest != text, tuple(map(ord, rest))] = token
        return WordPieces(
            _alphabet(backend.normalizer, {value for _, values in pieces for value in values}),
            pieces,
            backend.model.max_input_chars_per_word,
            *attrgetter("cls_token_id", "sep_token_id", "unk_token_id")(self.tokenizer),
        )


def _alphabet(normalizer: Any, in_pieces: set[int]) -> Alphabet:
    """Asks the tokenizer what it makes of each character. It puts spaces around a Chinese one."""
    roles, values = np.zeros((2, N_CODE_POINTS), np.int64)
    for point in (*range(0xD800), *range(0xE000, N_CODE_POINTS)):
        normal = normalizer.normalize_str(chr(point))
        if not normal:
            roles[point] = Role.MARK
        elif letters := normal.strip():
            first = letters[0]
            is_sign = first in string.punctuation or unicodedata.category(first)[0] == "P"
            roles[point] = Role.SIGN if is_sign or letters != normal else Role.LETTER
            values[point] = (
                ord(first) if letters == first and ord(first) in in_pieces else _NO_PIECE
            )
    return Alphabet.of(roles, values)


def _affine(module: Any) -> Affine:
    return module.weight.detach().numpy(), module.bias.detach().numpy()


def _check_architecture(name: str, config: Any) -> None:
    if config.model_type not in _PARTS:
        raise _refusal(name, f"its architecture is {config.model_type}")
    activation = getattr(config, "hidden_act", None) or config.activation
    positions = getattr(config, "position_embedding_type", "absolute")
    if (activation, positions) != ("gelu", "absolute"):
        raise _refusal(name, f"it has the activation {activation} and {positions} positions")


def _check_tokenizer(name: str, backend: Any) -> None:
    parts = [
        type(part).__name__ for part in (backend.model, backend.normalizer, backend.pre_tokenizer)
    ]
    if (
        parts != ["WordPiece", "BertNormalizer", "BertPreTokenizer"]
        or backend.get_vocab_size() < 10
    ):
        raise _refusal(name, "it has no WordPiece vocabulary")


def _refusal(name: str, cause: str) -> InputError:
    return InputError(
        Option("text_model"),
        f" cannot use {quoted(name)}, since {cause}. It takes the name or the folder of a BERT or "
        f"DistilBERT encoder with a WordPiece vocabulary, such as {RECOMMENDED}.",
    )
