"""Drawing each text's vector towards a vector for its label. Only training imports this."""

from dataclasses import replace

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.classifiers.bert import freezing
from taxotune.classifiers.bert.dropout import use_quick_dropout
from taxotune.classifiers.bert.loop import Loop, plan_batches
from taxotune.classifiers.devices import best_device
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.pooling import position_weights
from taxotune.classifiers.encoders.pretrained import source_of
from taxotune.classifiers.encoders.sentence_encoder import Parts, SentenceEncoder, unit_length
from taxotune.classifiers.encoders.tokenizing import PADDING
from taxotune.classifiers.encoders.torch_backend import TorchBackend
from taxotune.classifiers.learner import Context
from taxotune.classifiers.texts import Texts
from taxotune.search_spaces.bert import frozen_layers
from taxotune.search_spaces.processor import gains_by_bfloat16
from taxotune.search_spaces.ranges import Params

_LOGITS_PER_COSINE = 10.0
_WEIGHT_DECAY = 0.01


def tuned_encoder(
    parts: Parts, texts: Texts, vectors: NDArray, targets: NDArray, params: Params, context: Context
) -> SentenceEncoder:
    """`vectors` are those of `texts` before tuning. The time is linear in the texts."""
    pooling = parts.pooling
    mode = next((mode for mode in pooling.modes if mode != "max"), "mean")
    if pooling.dense or pooling.modes != [mode]:
        # Tuning does the work of dense layers, and follows one weighted sum of the tokens.
        parts = parts._replace(pooling=replace(pooling, modes=[mode], activations=[], dense={}))
        vectors = SentenceEncoder.of(parts).vectors(
            texts, params["max_length"], 1, context.deadline
        )
    torch.manual_seed(context.seed)
    device = best_device()
    model = transformer.pretrained_model(*source_of(params, context))
    frozen = frozen_layers(params, model.config.num_hidden_layers)
    freezing.freeze(model, frozen, train_word_vectors=False)
    use_quick_dropout(model)
    targets = targets[:, targets.any(axis=0)]
    prototypes = nn.Embedding.from_pretrained(
        torch.tensor(unit_length(targets.T @ vectors)), freeze=False
    )
    network = nn.ModuleList([model, prototypes]).to(device)

    matrix = parts.windower.cut(texts.strings, pooling.window(params["max_length"]), 1).tokens
    mask = matrix[:, :, 0] != PADDING
    tokens = torch.tensor(matrix, device=device)
    weights = torch.tensor(position_weights(mode, parts.counted(mask)), device=device)
    shares = torch.tensor(targets / targets.sum(axis=1, keepdims=True).clip(min=1), device=device)

    def losses(rows: Tensor, width: int) -> Tensor:
        states = transformer.hidden_states(model, tokens[rows, :width])
        pooled = (weights[rows, :width, None] * states).sum(dim=1)
        cosines = nn.functional.normalize(pooled) @ nn.functional.normalize(prototypes.weight).T
        return -(shares[rows] * (_LOGITS_PER_COSINE * cosines.float()).log_softmax(dim=1)).sum(1)

    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    group = {"params": trained, "lr": params["learning_rate"], "weight_decay": _WEIGHT_DECAY}
    lengths = mask.sum(axis=1)
    batches = plan_batches(lengths, params["epochs"], params["batch_size"], context.seed)
    loop = Loop(
        network,
        [group],
        losses,
        batches,
        lengths,
        clip_gradients=True,
        bfloat16_on_cpu=gains_by_bfloat16(model.config.hidden_size),
    )
    loop.run(1.0, context.deadline, context.later_runs)
    return SentenceEncoder.of(parts._replace(backend=TorchBackend(model)))
