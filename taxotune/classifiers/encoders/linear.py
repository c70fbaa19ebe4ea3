"""Linear layers for AMD processors, on which torch's usual library runs at half their speed."""

from typing import Any

import torch
from torch import Tensor, nn

from taxotune.search_spaces.processor import gains_by_onednn


class _OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        only_reads = torch.is_inference_mode_enabled() and not torch.is_autocast_enabled("cpu")
        if not (only_reads and input.is_cpu):
            return super().forward(input)
        # torch hands a tensor in this layout to oneDNN, which computes in float32 all the same.
        return super().forward(input.contiguous().to_mkldnn()).to_dense()


def with_quick_linear_layers(encoder: Any) -> Any:
    if gains_by_onednn(encoder.config.hidden_size) and torch.backends.mkldnn.is_available():
        for module in encoder.modules():
            if type(module) is nn.Linear:
                module.__class__ = _OneDnnLinear
    return encoder
