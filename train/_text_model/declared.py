"""Reads what a sentence-transformers model declares beside its network.

Each file is read strictly: a module or a setting that demur does not follow is refused by name.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from demur.common.errors import quoted
from demur.export.graph.text_model.pooling import ACTIVATIONS, MODES, Dense, Normalize, Pooling
from demur.train._text_model.source import UnusableError

Settings = dict[str, Any]

# Before version 6, each mode had a flag. This is the order in which their results are joined.
_MODE_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
# Settings that change nothing while they have these values.
_USUAL: dict[str, list[object]] = {
    "transformer_task": ["feature-extraction"],
    "modality_config": [{"text": {"method": "forward", "method_output_name": "last_hidden_state"}}],
    "module_input_name": ["sentence_embedding"],
    "module_output_name": ["sentence_embedding", "token_embeddings"],
}


@dataclass(frozen=True)
class Declared:
    """The defaults are those of a plain transformers model, which declares nothing.

    Attributes:
        folder: where the network and its tokenizer are.
        max_tokens: of one text, or None to take the tokenizer's own limit.
        lowers: whether texts are put in lower case before the tokenizer sees them.
        prompt: what goes before each text.
        pools_prompt: whether the prompt's tokens count in the pooling.
        modes, steps: see `Pooling`.
    """

    folder: Path
    max_tokens: int | None = None
    lowers: bool = False
    prompt: str = ""
    pools_prompt: bool = True
    modes: tuple[str, ...] = ("mean",)
    steps: tuple[Dense | Normalize, ...] = ()


def read_declared(folder: Path) -> Declared:
    if not (folder / "modules.json").exists():
        if any(folder.glob("*_Pooling")):
            raise UnusableError("it has a Pooling module but no modules.json, so it is incomplete")
        return Declared(folder)
    modules = _json(folder / "modules.json")
    kinds = [_kind(module["type"]) for module in modules]
    paths = [folder / module["path"] for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"]:
        raise UnusableError(
            f"its modules are {', '.join(kinds)}, and must start with Transformer and Pooling"
        )

    network = _json(paths[0] / "sentence_bert_config.json", is_optional=True)
    _check_followed("Transformer", network, "max_seq_length", "do_lower_case", "unpad_inputs")
    pooling = _json(paths[1] / "config.json")
    followed = "word_embedding_dimension", "embedding_dimension", "pooling_mode", "include_prompt"
    _check_followed("Pooling", pooling, *followed, *_MODE_FLAGS)
    modes = _modes(pooling)
    later = zip(kinds[2:], paths[2:], strict=True)
    steps = [_step(kind, path) for kind, path in later if kind != "Dropout"]

    model = _json(folder / "config_sentence_transformers.json", is_optional=True)
    if n_kept := model.get("truncate_dim"):
        token_width = pooling.get("embedding_dimension") or pooling["word_embedding_dimension"]
        width = Pooling(modes, 0, tuple(steps)).width(token_width)
        first = np.eye(width, dtype=np.float32)[:n_kept]
        steps.append(Dense(first, np.zeros(len(first), np.float32), "Identity"))
    prompt_name = model.get("default_prompt_name")
    return Declared(
        folder=paths[0],
        max_tokens=network.get("max_seq_length"),
        lowers=bool(network.get("do_lower_case")),
        prompt=model["prompts"][prompt_name] if prompt_name else "",
        pools_prompt=pooling.get("include_prompt", True),
        modes=modes,
        steps=tuple(steps),
    )


def _kind(class_path: str) -> str:
    """Return the short name of one of the library's classes, and the whole name of any other."""
    if class_path.startswith(("sentence_transformers.", "torch.nn.")):
        return class_path.rpartition(".")[2]
    return class_path


def _modes(pooling: Settings) -> tuple[str, ...]:
    flagged = [mode for flag, mode in _MODE_FLAGS.items() if pooling.get(flag)]
    named = pooling.get("pooling_mode") or flagged or "mean"
    modes = (named,) if isinstance(named, str) else tuple(named)
    for mode in modes:
        if mode not in MODES:
            raise UnusableError(f"its pooling is {quoted(mode)}, and not one of {', '.join(MODES)}")
    return modes


def _step(kind: str, folder: Path) -> Dense | Normalize:
    if kind == "Normalize":
        _check_followed(kind, _json(folder / "config.json", is_optional=True))
        return Normalize()
    if kind != "Dense":
        raise UnusableError(f"it has the module {quoted(kind)}, which demur cannot follow")
    settings = _json(folder / "config.json")
    _check_followed(kind, settings, "in_features", "out_features", "bias", "activation_function")
    activation = _kind(settings.get("activation_function", "torch.nn.Tanh"))
    if activation not in ACTIVATIONS:
        raise UnusableError(f"its Dense module has the activation {quoted(activation)}")
    weights = _weights(folder)
    weight = weights["linear.weight"].float().numpy()
    bias = weights["linear.bias"] if settings.get("bias", True) else torch.zeros(len(weight))
    return Dense(weight, bias.float().numpy(), activation)


def _weights(folder: Path) -> dict[str, torch.Tensor]:
    from safetensors.torch import load_file

    if (folder / "pytorch_model.bin").exists() and not (folder / "model.safetensors").exists():
        return torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True)
    return load_file(folder / "model.safetensors")


def _check_followed(module: str, settings: Settings, *followed: str) -> None:
    for name, value in settings.items():
        if value and name not in followed and value not in _USUAL.get(name, []):
            raise UnusableError(
                f"its {module} module sets {name} to {quoted(value)}, which demur cannot follow"
            )


def _json(path: Path, *, is_optional: bool = False) -> Any:
    if is_optional and not path.exists():
        return {}
    return json.loads(path.read_bytes())
