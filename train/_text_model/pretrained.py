"""A pretrained encoder as its library runs it and as the graph does, and a check of the two."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from demur.common.errors import MissingExtraError, needs_extra, notices, quoted
from demur.common.files import FilePath
from demur.export.graph.text_model.pooling import Dense, Pooling
from demur.export.graph.text_model.tokens import Tokenizer
from demur.train._text_model.declared import Declared, read_declared
from demur.train._text_model.meaning import Embedder
from demur.train._text_model.network import graph_transformer, n_positions, open_network
from demur.train._text_model.source import Source, UnusableError
from demur.train._text_model.tokenizer import graph_tokenizer

_MAX_TOKENS = 512
_N_CHECKED = 48
_CHECKED_AT_ONCE = 8
_LEAST_COSINE = 0.98  # weights in int8 alone leave it at about 0.999


@dataclass(frozen=True)
class Pretrained:
    """An encoder that has been opened.

    Attributes:
        source: its name, with the revision that was found.
        library_tokenizer, network: objects of the transformers library.
    """

    source: Source
    library_tokenizer: Any
    network: Any
    tokenizer: Tokenizer
    pooling: Pooling

    @classmethod
    def open(cls, name: FilePath) -> "Pretrained":
        """Open a folder or a model on Hugging Face. No code that comes with it is run."""
        with needs_extra("text"):
            import transformers
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        source = Source.of(name)
        try:
            return cls._from_files(source, source.folder())
        except UnusableError as error:
            raise source.refusal(error) from None
        except (MissingExtraError, MemoryError):
            raise
        except Exception as error:  # the errors for a damaged file share no narrower base
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise source.refusal(
                f"it cannot be opened ({cause}). If its files are incomplete, fetch them again"
            ) from None

    @classmethod
    def _from_files(cls, source: Source, folder: Path) -> "Pretrained":
        declared = read_declared(folder)
        network = open_network(declared.folder)
        revision = _weights_hash(network, declared) if source.is_folder else folder.name
        if source.revision not in (None, revision):
            raise UnusableError(
                "its weights have changed since the earlier model was trained. Name the folder "
                "again to use them as they are now"
            )
        library_tokenizer = _open_tokenizer(declared, network.config.vocab_size)
        max_tokens = declared.max_tokens or library_tokenizer.model_max_length
        max_tokens = min(max_tokens, n_positions(network), _MAX_TOKENS)
        tokenizer = graph_tokenizer(library_tokenizer, declared.prompt, max_tokens)
        skips_prompt = declared.prompt and not declared.pools_prompt
        n_skipped = 1 + tokenizer.n_prompt_tokens if skips_prompt else 0
        pooling = Pooling(declared.modes, n_skipped, declared.steps)
        return cls(Source(source.name, revision), library_tokenizer, network, tokenizer, pooling)

    @cached_property
    def embedder(self) -> Embedder:
        """The graph, with the weights as they were published."""
        return self.embedder_of(self.network)

    def embedder_of(self, network: Any) -> Embedder:
        """Return the graph with the weights of a fine-tuned copy of the network."""
        return Embedder(graph_transformer(network, self.tokenizer, self.pooling))

    def library_vectors(self, network: Any, cells: Sequence[str]) -> Tensor:
        """Return [cells, width]: what the library makes of the text that the graph reads."""
        tokens = self.library_tokenizer(
            [self.tokenizer.beginning(cell) for cell in cells],
            padding=True,
            truncation=True,
            max_length=self.tokenizer.max_tokens,
            return_tensors="pt",
            return_attention_mask=True,
        ).to(network.device)
        mask = tokens["attention_mask"]
        hidden = network(input_ids=tokens["input_ids"], attention_mask=mask).last_hidden_state
        is_filled = mask.sum(1, keepdim=True) > 2 + self.tokenizer.n_prompt_tokens
        return torch.where(is_filled, _pooled(self.pooling, hidden, mask), 0)

    def check(self, cells: Iterable[str]) -> None:
        """Refuse the encoder unless the graph and the library agree on a sample of the cells."""
        sample = _varied_sample(cells)
        for at in range(0, len(sample), _CHECKED_AT_ONCE):
            some = sample[at : at + _CHECKED_AT_ONCE]
            with torch.no_grad():
                expected = self.library_vectors(self.network, some).numpy()
            found = self.embedder.vectors(np.array(some, object)[:, None])[:, 0]
            cosines = 1 - np.square(found - expected).sum(1) / 2  # which is 1 for two zero vectors
            for cell, cosine in zip(some, cosines.tolist(), strict=True):
                if not cosine >= _LEAST_COSINE:
                    raise self.source.refusal(
                        f"demur cannot reproduce it. For the text {quoted(cell)}, the cosine of "
                        f"demur's vector with the encoder's own is {cosine:.3f}, and must be at "
                        f"least {_LEAST_COSINE}"
                    )


def _open_tokenizer(declared: Declared, n_vectors: int) -> Any:
    """Return the library's tokenizer, if it fits a network with vectors for so many tokens."""
    from tokenizers import normalizers
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(
        declared.folder, trust_remote_code=False, padding_side="right"
    )
    sizes = f"{len(tokenizer):,} tokens, and its network has {n_vectors:,}"
    # Some whole models have spare vectors, but none has more of those than tokens.
    if not n_vectors * 0.6 <= len(tokenizer) <= n_vectors:
        raise UnusableError(f"its tokenizer has {sizes}. If a file is incomplete, fetch it again")
    if len(tokenizer) < n_vectors * 0.98:
        notices.warning("The text model's tokenizer has %s. Is its vocabulary complete?", sizes)
    if declared.lowers:
        backend = tokenizer.backend_tokenizer
        own = [backend.normalizer] if backend.normalizer else []
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
    return tokenizer


def _weights_hash(network: Any, declared: Declared) -> str:
    """Return a hash of all the weights that are used, as long as a commit's."""
    digest = hashlib.sha256()
    for name, weights in network.named_parameters():
        if not name.startswith("pooler."):
            digest.update(weights.detach().contiguous().numpy())
    for step in declared.steps:
        if isinstance(step, Dense):
            digest.update(step.weight.tobytes() + step.bias.tobytes())
    return digest.hexdigest()[:40]


def _pooled(pooling: Pooling, hidden: Tensor, mask: Tensor) -> Tensor:
    """Return what `Pooling.write` gives, for a padded batch."""
    first = min(pooling.n_skipped, hidden.shape[1] - 1)  # a batch of empty texts has no prompt
    hidden, is_token = hidden[:, first:], mask[:, first:, None].bool()
    total, count = (hidden * is_token).sum(1), is_token.sum(1).clamp(min=1)
    by_mode = {
        "cls": hidden[:, 0],
        "max": hidden.masked_fill(~is_token, -1e9).amax(1),
        "mean": total / count,
        "mean_sqrt_len_tokens": total / count.sqrt(),
    }
    x = torch.cat([by_mode[mode] for mode in pooling.modes], dim=1)
    for step in pooling.steps:
        if isinstance(step, Dense):
            x = x @ x.new_tensor(step.weight).T + x.new_tensor(step.bias)
            x = getattr(torch.nn, step.activation)()(x)
        else:
            x = torch.nn.functional.normalize(x)
    return torch.nn.functional.normalize(x)


def _varied_sample(cells: Iterable[str]) -> list[str]:
    """Return some distinct cells, by length: the longest, some for each script, and random ones."""
    distinct = sorted(set(cells))
    shuffled = [distinct[at] for at in np.random.default_rng(0).permutation(len(distinct))]
    by_block: dict[int, str] = {}
    for cell in shuffled:
        if not cell.isascii():
            for character in set(cell[:200]):
                by_block.setdefault(ord(character) // 256, cell)
    unusual = [by_block[block] for block in sorted(by_block)]
    unusual = unusual[:: len(unusual) // (_N_CHECKED // 2) + 1]
    chosen = dict.fromkeys([max(distinct, key=len), *unusual, *shuffled[:_N_CHECKED]])
    return sorted(list(chosen)[:_N_CHECKED], key=len)
