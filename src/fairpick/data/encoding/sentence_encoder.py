"""A pretrained sentence encoder, run by ONNX Runtime on the CPU. It needs the extra ``fairpick[text]``."""

import hashlib
import importlib.util
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairpick.errors import FairpickError
from fairpick.formatting import quoted

MAX_TOKENS = 256  # the length at which all-MiniLM-L6-v2 is meant to cut its input
_BATCH_TOKENS = 2048  # a judgement: enough to keep a processor busy in little memory
_REMEMBERED_CELLS = 64_000_000  # 256 MB in float32
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_POOLED = "sentence_embedding"  # the output of a network that does its own pooling
_NOT_GIVEN = "is not a folder, and Hugging Face did not provide its"
_NETWORKS = ("onnx/model.onnx", "model.onnx")


@dataclass(frozen=True)
class SentenceEncoder:
    """Where an encoder is and which one it is. Its weights are never stored.

    Attributes
    ----------
    source : str
        A name on Hugging Face, or a folder.
    revision : str or None
        The commit on Hugging Face; None for a folder.
    network : str
        The ONNX file within the source.
    digest : str
        The SHA-256 of that file: other weights would give other predictions in silence.
    first_token : bool
        Whether a text is its first token's vector, and not the mean of all.
    """

    source: str
    revision: str | None
    network: str
    digest: str
    first_token: bool = False

    @classmethod
    def find(cls, source: str | os.PathLike[str]) -> "SentenceEncoder":
        """The encoder in a folder, or else of that name on Hugging Face."""
        encoder = cls._locate(source)
        pooling = _pooling(encoder.source, encoder.revision)
        encoder = replace(encoder, first_token=pooling == ["cls"])
        if pooling not in (["cls"], ["mean"]) and _runner(encoder).output != _POOLED:
            raise FairpickError(
                f"The text encoder {encoder.source} makes a text's vector by {quoted(pooling)}, and "
                "only 'mean' or 'cls' pooling alone is supported. Choose another, or pass your own embeddings."
            )
        return encoder

    @classmethod
    def _locate(cls, source: str | os.PathLike[str]) -> "SentenceEncoder":
        if not isinstance(source, str | os.PathLike):
            raise FairpickError(f"text_encoder must be a name on Hugging Face or a folder, got {source!r}.")
        folder = Path(source).expanduser()
        is_local = folder.is_dir()
        source, revision = (str(folder.resolve()), None) if is_local else (str(source), "main")
        tokenizer = _required(source, revision, "tokenizer.json")
        revision = None if is_local else tokenizer.parent.name
        network = next((name for name in _NETWORKS if _file(source, revision, name)), _NETWORKS[0])
        return cls(source, revision, network, _digest(_required(source, revision, network)))

    def at(self, source: str | os.PathLike[str]) -> "SentenceEncoder":
        """This very encoder, found in another place."""
        return replace(self._locate(source), digest=self.digest, first_token=self.first_token)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A vector of length one for each of at least one text."""
        return _runner(self).embed(texts)


class _Runner:
    """A loaded encoder. It remembers texts, so that fitting, encoding and a simulation's splits run each only once."""

    def __init__(self, encoder: SentenceEncoder) -> None:
        tokenizer, network = (
            _required(encoder.source, encoder.revision, n) for n in ("tokenizer.json", encoder.network)
        )
        if _digest(network) != encoder.digest:
            raise FairpickError(
                f"The text encoder {encoder.source} is not the one that the pool was encoded with. Restore that one."
            )
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph, InvalidProtobuf
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0)
        try:
            self.session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
            self.tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        except (Fail, InvalidGraph, InvalidProtobuf, ValueError) as error:
            raise FairpickError(f"The text encoder {encoder.source} cannot be loaded: {error}") from error
        if unknown := {needed.name for needed in self.session.get_inputs()} - set(_INPUTS):
            raise FairpickError(f"{encoder.source} is not a sentence encoder: it needs the input {min(unknown)!r}.")
        outputs = [output.name for output in self.session.get_outputs()]
        self.output = _POOLED if _POOLED in outputs else outputs[0]
        self.truncation = Truncation(max_length=MAX_TOKENS)
        self.first_token = encoder.first_token
        self.remembered: dict[str, NDArray[np.float32]] = {}

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        new = [text for text in dict.fromkeys(texts) if text not in self.remembered]
        # Texts of one length go together: no padding to pay for, and no text's vector depends on its neighbours.
        by_length = defaultdict(list)
        for text, tokens in zip(
            new, self.tokenizer.encode_batch(new, padding=None, truncation=self.truncation), strict=True
        ):
            by_length[len(tokens)].append((text, tokens.ids))
        found: dict[str, NDArray[np.float32]] = {}
        for length, alike in by_length.items():
            step = max(1, _BATCH_TOKENS // length)
            for start in range(0, len(alike), step):
                batch, ids = zip(*alike[start : start + step], strict=True)
                found.update(zip(batch, self._run(np.array(ids, np.int64)), strict=True))
        vectors = np.array([found[text] if text in found else self.remembered[text] for text in texts])
        if (len(self.remembered) + len(found)) * vectors.shape[1] <= _REMEMBERED_CELLS:
            self.remembered.update(found)
        return vectors

    def _run(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = dict(zip(_INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=True))
        (vectors,) = self.session.run([self.output], {i.name: inputs[i.name] for i in self.session.get_inputs()})
        if vectors.ndim == 3:
            vectors = vectors[:, 0] if self.first_token else vectors.mean(axis=1)
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


_runner = lru_cache(maxsize=2)(_Runner)


def _pooling(source: str, revision: str | None) -> list[str]:
    """What turns the tokens' vectors into the text's: the modes of pooling, and any layer after it."""
    modules = _json(source, revision, "modules.json") or []
    kinds = {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    config = _json(source, revision, f"{kinds.get('Pooling', '1_Pooling')}/config.json") or {}
    flags = [
        re.sub(r"^pooling_mode_|_tokens?$", "", key)
        for key, on in config.items()
        if key.startswith("pooling_mode_") and on
    ]
    modes = config.get("pooling_mode") or flags or "mean"
    layers = [kind for kind in kinds if kind not in ("Transformer", "Pooling", "Normalize")]
    return [*([modes] if isinstance(modes, str) else modes), *layers]


def _json(source: str, revision: str | None, name: str) -> Any:
    path = _file(source, revision, name)
    try:
        return None if path is None else json.loads(path.read_bytes())
    except ValueError as error:
        raise FairpickError(f"The text encoder {source} has a damaged {name}. Get it again.") from error


def _file(source: str, revision: str | None, name: str) -> Path | None:
    """A file of the encoder, downloaded if need be; None only if the encoder is known to have none."""
    if not all(map(importlib.util.find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise FairpickError("A text encoder needs the extra: in a clone, pip install '.[text]'.")
    if revision is None:
        return path if (path := Path(source, name)).is_file() else None
    from huggingface_hub import _CACHED_NO_EXIST, hf_hub_download, try_to_load_from_cache

    try:
        if try_to_load_from_cache(source, name, revision=revision) is _CACHED_NO_EXIST:
            return None
        return Path(hf_hub_download(source, name, revision=revision))
    except (OSError, ValueError) as error:
        # By the status, since a mirror's answer lacks the header by which the client knows a missing file.
        responses = (getattr(raised, "response", None) for raised in (error, error.__cause__))
        if any(response is not None and response.status_code == HTTPStatus.NOT_FOUND for response in responses):
            return None
        raise _lacks(source, _NOT_GIVEN, name) from error


def _required(source: str, revision: str | None, name: str) -> Path:
    if (path := _file(source, revision, name)) is None:
        raise _lacks(source, "has no" if revision is None else _NOT_GIVEN, name)
    return path


def _lacks(source: str, problem: str, name: str) -> FairpickError:
    return FairpickError(
        f"The text encoder {source} {problem} {name}. Name a model or a folder with tokenizer.json and "
        f"{_NETWORKS[0]}, such as Xenova/all-MiniLM-L6-v2; its first use by name needs a connection."
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
