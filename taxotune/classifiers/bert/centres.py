"""Starting a head at the labels' centres, so that the first updates teach the encoder no noise."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from taxotune.classifiers.heads import Head
from taxotune.search_spaces.bert import TEXTS_FOR_CENTRES

_TEXTS_OF_A_RARE_LABEL = 10
_FITTING_STEPS = 15
# A text is part of its own label's centre, so an unrestrained fit would grow too sure.
_PENALTY = 0.1


def rows_for_centres(targets: NDArray[np.bool_]) -> tuple[NDArray[np.intp], int]:
    """A random sample and then some rows of the labels that it lacks, and the sample's size."""
    shuffled = np.random.default_rng(0).permutation(len(targets))
    chosen = np.arange(len(targets)) < TEXTS_FOR_CENTRES
    for column in targets.T:
        chosen[np.flatnonzero(column[shuffled])[:_TEXTS_OF_A_RARE_LABEL]] = True
    return shuffled[chosen], min(len(targets), TEXTS_FOR_CENTRES)


def start_at_centres(head: Head, vectors: Tensor, targets: Tensor, sampled: int) -> None:
    """`vectors` come from the frozen encoder. The first `sampled` are of a random sample."""
    centres = head.centres
    assert centres is not None
    with torch.no_grad():
        centres.mean.copy_(vectors[:sampled].mean(dim=0))
        centres.weight.copy_(F.normalize(targets.T @ F.normalize(vectors - centres.mean)))
        logits = centres(vectors)
    usual = (logits * targets).sum(dim=0) / targets.sum(dim=0).clamp(min=1)
    scale, shift = _scale_and_shift(head, logits[:sampled], usual, targets[:sampled])
    with torch.no_grad():
        centres.weight.mul_(scale)
        head.bias.sub_(scale * shift * usual)


def _scale_and_shift(
    head: Head, logits: Tensor, usual: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor]:
    """By the head's own loss. Without the shift, a sigmoid would say yes to half of all texts.

    `usual` is each node's mean logit on its own texts.
    """
    fitted = logits.new_zeros(2, requires_grad=True)
    optimiser = torch.optim.LBFGS([fitted], max_iter=_FITTING_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        changed = fitted[0].exp() * (logits - fitted[1] * usual) + head.bias.detach()
        total = head.loss(changed, targets).mean() + _PENALTY * fitted.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return fitted[0].detach().exp(), fitted[1].detach()
