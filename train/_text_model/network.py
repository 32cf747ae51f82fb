"""Opens an encoder's network with the transformers library, and takes its weights for the graph."""

from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from demur.common.errors import listed
from demur.export.graph.text_model.pooling import Floats, Pooling
from demur.export.graph.text_model.tokens import Tokenizer
from demur.export.graph.text_model.transformer import Affine, Layer, Transformer
from demur.train._text_model.source import UnusableError

# For each architecture, where its layers are, and each layer's parts in the order of `Layer`.
_BERT = (
    "encoder.layer",
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
)
_PARTS = {
    "bert": _BERT,
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm "
        "ffn.lin1 ffn.lin2 output_layer_norm",
    ),
    "mpnet": (
        "encoder.layer",
        "attention.attn.q attention.attn.k attention.attn.v attention.attn.o attention.LayerNorm "
        "intermediate.dense output.dense output.LayerNorm",
    ),
    "xlm-roberta": _BERT,
}
_MAX_WEIGHTS = 400_000_000


def open_network(folder: Path) -> Any:
    """Return the network in float32. No code that comes with it is run."""
    import transformers

    _check_architecture(transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False))
    network, report = transformers.AutoModel.from_pretrained(
        folder, trust_remote_code=False, output_loading_info=True, ignore_mismatched_sizes=True
    )
    # The library has filled these at random. No vector is taken from the pooler.
    filled = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    if missing := sorted(name for name in filled if not name.startswith("pooler.")):
        raise UnusableError(
            f"its checkpoint lacks weights that its config.json asks for: {listed(missing, 3)}"
        )
    if network.num_parameters() > _MAX_WEIGHTS:
        raise UnusableError(f"it has over {_MAX_WEIGHTS:,} weights")
    return network.float().eval()


def n_positions(network: Any) -> int:
    """Return the most tokens that the network takes."""
    padding = _padding(network)
    return network.config.max_position_embeddings - (0 if padding is None else padding + 1)


def graph_transformer(network: Any, tokenizer: Tokenizer, pooling: Pooling) -> Transformer:
    where, parts = _PARTS[network.config.model_type]
    embeddings, padding = network.embeddings, _padding(network)
    positions = embeddings.position_embeddings.weight[padding:][: tokenizer.max_tokens + 1]
    if hasattr(embeddings, "token_type_embeddings"):
        positions = positions + embeddings.token_type_embeddings.weight[0]
    layers = map(attrgetter(*parts.split()), attrgetter(where)(network))
    return Transformer(
        tokenizer=tokenizer,
        tokens=embeddings.word_embeddings.weight.detach().numpy(),
        positions=positions.detach().numpy(),
        padding=padding,
        offsets=_attention_offsets(network, tokenizer.max_tokens),
        norm=_affine(embeddings.LayerNorm),
        layers=[Layer(*map(_affine, modules)) for modules in layers],
        n_heads=network.config.num_attention_heads,
        epsilon=embeddings.LayerNorm.eps,
        pooling=pooling,
    )


def _check_architecture(config: Any) -> None:
    if config.model_type not in _PARTS:
        raise UnusableError(
            f"its architecture is {config.model_type}, and not one of {', '.join(_PARTS)}"
        )
    activation = getattr(config, "hidden_act", None) or config.activation
    positions = getattr(config, "position_embedding_type", "absolute")
    if (activation, positions) != ("gelu", "absolute"):
        raise UnusableError(f"it has the activation {activation} and {positions} positions")


def _padding(network: Any) -> int | None:
    return network.embeddings.position_embeddings.padding_idx


def _attention_offsets(network: Any, n_tokens: int) -> Floats | None:
    if network.config.model_type != "mpnet":
        return None
    (square,) = network.encoder.compute_position_bias(torch.empty(1, n_tokens)).detach().numpy()
    return np.hstack([square[:, :0:-1, 0], square[:, 0]])


def _affine(module: Any) -> Affine:
    return module.weight.detach().numpy(), module.bias.detach().numpy()
