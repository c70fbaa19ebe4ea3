"""How an encoder's makers meant its token states to become one vector."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.errors import InputError
from taxotune.search_spaces.encoders import encoder_file, sentence_settings
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

# The flags of a sentence-transformers Pooling module, in the order in which it joins their parts.
_MODE_OF_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_ACTIVATIONS: dict[str, Any] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
}
# The e5 models were trained with this before every text, and say so only in their model cards.
_E5_NAME = re.compile(r"(?<![a-z0-9])e5-(small|base|large)")
_E5_PROMPT = "query: "


@dataclass(frozen=True)
class Pooling:
    """The defaults suit an encoder that says nothing, and the models stored before this was."""

    modes: list[str] = field(default_factory=lambda: ["mean"])
    prompt: str = ""
    pools_prompt: bool = True
    activations: list[str] = field(default_factory=list)
    """One for each dense layer."""
    dense: dict[str, NDArray] = field(default_factory=dict)
    most_tokens: int | None = None
    """In one window."""

    @classmethod
    def of(cls, name: str, revision: str | None) -> "Pooling":
        """Read from the files that sentence-transformers saves beside an encoder."""

        def settings(path: str) -> Any:
            file = encoder_file(name, revision, path)
            return json.loads(file.read_bytes()) if file else {}

        pooler = {}
        activations: list[str] = []
        dense: dict[str, NDArray] = {}
        modules = list(settings("modules.json"))
        for module in modules:
            kind = module["type"].rpartition(".")[2]
            folder = module["path"]
            # Every vector is scaled to length 1 in the end.
            is_needless = kind == "Transformer" or (kind == "Normalize" and module is modules[-1])
            if kind == "Pooling":
                pooler = settings(f"{folder}/config.json")
            elif kind == "Dense":
                activation = settings(f"{folder}/config.json").get("activation_function", "Tanh")
                weights = _dense_weights(name, revision, folder)
                dense |= {f"{len(activations)}.{key}": array for key, array in weights.items()}
                activations.append(activation.rpartition(".")[2])
            elif not is_needless:
                raise InputError(
                    f"The encoder {name!r} has a {kind} module that is not built in, so its "
                    "vectors would not be those that its makers meant. Give another --encoder."
                )
        modes = pooler.get("pooling_mode") or [m for f, m in _MODE_OF_FLAG.items() if pooler.get(f)]
        modes = [modes] if isinstance(modes, str) else modes or ["mean"]
        if unknown := {*modes, *activations} - {*_MODE_OF_FLAG.values(), *_ACTIVATIONS}:
            raise InputError(
                f"The encoder {name!r} pools by {min(unknown)}, which is not built in."
            )
        prompt = _prompt(name, settings("config_sentence_transformers.json"))
        most_tokens = sentence_settings(name, revision).get("max_seq_length")
        pools_prompt = pooler.get("include_prompt", True)
        return cls(modes, prompt, pools_prompt, activations, dense, most_tokens)

    def window(self, max_length: int) -> int:
        return min(max_length, self.most_tokens or max_length)

    def __call__(self, states: NDArray, counted: NDArray) -> NDArray:
        """From texts x positions x width, and the positions that count, to a vector a text."""
        vectors = np.hstack([_pooled(mode, states, counted) for mode in self.modes])
        for layer, activation in enumerate(self.activations):
            vectors = vectors @ self.dense[f"{layer}.linear.weight"].T
            vectors = _ACTIVATIONS[activation](vectors + self.dense.get(f"{layer}.linear.bias", 0))
        return vectors

    def save(self) -> Files:
        described = {name: value for name, value in vars(self).items() if name != "dense"}
        weights = {"pooling.safetensors": pack_arrays(self.dense)} if self.dense else {}
        return {"pooling.json": json.dumps(described).encode()} | weights

    @classmethod
    def restore(cls, files: Files) -> "Pooling":
        weights = files.get("pooling.safetensors")
        described = json.loads(files.get("pooling.json", "{}"))
        return cls(**described, dense=unpack_arrays(weights) if weights else {})


def position_weights(mode: str, counted: NDArray) -> NDArray:
    """Texts x positions: each token's share of the vector, for every mode but `max`."""
    places = np.arange(counted.shape[1], dtype=np.float32)
    if mode == "cls":
        return np.broadcast_to(places == 0, counted.shape).astype(np.float32)
    if mode == "lasttoken":
        return (places == (counted * places).max(axis=1, keepdims=True)).astype(np.float32)
    weights = counted * (places + 1 if mode == "weightedmean" else np.float32(1))
    total = weights.sum(axis=1, keepdims=True).clip(min=1)
    return weights / (np.sqrt(total) if mode == "mean_sqrt_len_tokens" else total)


def _pooled(mode: str, states: NDArray, counted: NDArray) -> NDArray:
    if mode == "max":
        return states.max(axis=1, where=counted[:, :, None], initial=-1e9)
    return (position_weights(mode, counted)[:, None] @ states)[:, 0]


def _prompt(name: str, settings: dict[str, Any]) -> str:
    prompts = {key.casefold(): text for key, text in (settings.get("prompts") or {}).items()}
    default = (settings.get("default_prompt_name") or "").casefold()
    own = prompts.get("classification") or prompts.get(default)
    return own or (_E5_PROMPT if _E5_NAME.search(Path(name).name.casefold()) else "")


def _dense_weights(name: str, revision: str | None, folder: str) -> dict[str, NDArray]:
    """Read through torch, since NumPy has no bfloat16."""
    import safetensors.torch
    import torch

    if file := encoder_file(name, revision, f"{folder}/model.safetensors"):
        tensors = safetensors.torch.load_file(file)
    elif file := encoder_file(name, revision, f"{folder}/pytorch_model.bin"):
        tensors = torch.load(file, map_location="cpu", weights_only=True)
    else:
        raise InputError(f"The encoder {name!r} lacks the weights of its layer {folder}.")
    return {key: tensor.float().numpy() for key, tensor in tensors.items()}
