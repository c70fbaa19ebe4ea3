"""How many trials share a card, by the memory that they were measured to take."""

from collections.abc import Sequence

from taxotune.classifiers.devices import cuda_fault, note_on_falling_back

# The process's CUDA context, which torch does not count.
_CONTEXT_BYTES = 700e6
# The rest is for configs with larger batches or encoders than those tried so far.
_SHARE_PLANNED = 0.5
# More gain nothing: a card runs one process at a time, and each holds a CPU and its own torch.
_MOST_TRIALS_A_CARD = 3


def take_card() -> list[str]:
    """Hand back what this process's last job left cached, and measure afresh. Returns notes."""
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    fault = cuda_fault()
    return [note_on_falling_back(fault)] if fault else []


def peak_share() -> float:
    import torch

    if cuda_fault():
        return 0.0
    total = torch.cuda.get_device_properties().total_memory
    return (torch.cuda.max_memory_reserved() + _CONTEXT_BYTES) / total


def trials_a_card(shares: Sequence[float]) -> int:
    """From each GPU family's `peak_share`. Trials run alone until every family has one."""
    if not shares or not all(shares):
        return 1
    return max(1, min(_MOST_TRIALS_A_CARD, int(_SHARE_PLANNED / max(shares))))
