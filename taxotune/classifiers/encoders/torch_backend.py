"""Running an encoder through transformers, on the GPU where there is one."""

from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from taxotune.classifiers.bert.loop import mixed_precision
from taxotune.classifiers.bert.network import pack_tensors
from taxotune.classifiers.devices import best_device, within_memory
from taxotune.classifiers.encoders import transformer
from taxotune.search_spaces.processor import gains_by_bfloat16
from taxotune.storage.files import Files

_TOKENS_AT_ONCE = {"cpu": 2048, "cuda": 16_384}


class TorchBackend:
    needs_torch = True

    def __init__(self, model: Any) -> None:
        self.device = best_device()
        self.model = model.to(self.device).eval()
        self.tokens_at_once = _TOKENS_AT_ONCE[self.device.type]

    @classmethod
    def restore(cls, files: Files) -> "TorchBackend":
        weights = safetensors.torch.load(files["encoder.safetensors"])
        return cls(transformer.restore_model(files, weights))

    def states(
        self, ids: NDArray[np.int64], mask: NDArray[np.bool_], for_training: bool = False
    ) -> NDArray[np.float32]:
        # Some encoders number the positions by where their own padding token stands.
        ids = np.where(mask, ids, getattr(self.model.config, "pad_token_id", 0) or 0)
        on_cpu = for_training and gains_by_bfloat16(self.model.config.hidden_size)
        with mixed_precision(self.device, on_cpu=on_cpu):
            parts = within_memory(
                np.arange(len(ids)), lambda rows: self._run(ids[rows], mask[rows])
            )
            found = [states for _, states in parts]
        # Joining would copy even a single part.
        return found[0] if len(found) == 1 else np.concatenate(found)

    def _run(self, ids: NDArray[np.int64], mask: NDArray[np.bool_]) -> NDArray[np.float32]:
        tokens = torch.tensor(ids, device=self.device)
        present = torch.tensor(mask, device=self.device)
        with torch.inference_mode():
            found = self.model(input_ids=tokens, attention_mask=present).last_hidden_state
        return found.float().cpu().numpy()

    def save(self) -> Files:
        weights = {"encoder.safetensors": pack_tensors(self.model.state_dict())}
        return transformer.save_architecture(self.model) | weights
