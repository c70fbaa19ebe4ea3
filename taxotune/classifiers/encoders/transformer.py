"""A pretrained encoder and its tokenizer, from the hub, a folder or a saved model."""

import copy
import json
from functools import lru_cache
from typing import Any, NamedTuple

import torch
import transformers
from tokenizers import Tokenizer, normalizers
from torch import Tensor

from taxotune.classifiers.encoders.linear import with_quick_linear_layers
from taxotune.classifiers.encoders.tokenizing import PADDING, tokenizer_from
from taxotune.classifiers.memory import keep_few_kernels
from taxotune.search_spaces.encoders import sentence_settings

# Encoders that are embeddings and then a stack of like layers, with the stack's attribute.
_PLAIN_STACKS = dict.fromkeys(["bert", "roberta", "xlm-roberta", "mpnet"], "encoder") | {
    "distilbert": "transformer"
}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
keep_few_kernels()


def pretrained_tokenizer(name: str, revision: str | None) -> Tokenizer:
    return tokenizer_from(_tokenizer_json(name, revision))


@lru_cache(maxsize=4)
def _tokenizer_json(name: str, revision: str | None) -> str:
    """The same text as a saved model holds, so that both come to one tokenizer in memory."""
    loaded = transformers.AutoTokenizer.from_pretrained(
        name, revision=revision, trust_remote_code=False
    ).backend_tokenizer
    if sentence_settings(name, revision).get("do_lower_case"):
        steps = [normalizers.Lowercase(), *filter(None, [loaded.normalizer])]
        loaded.normalizer = normalizers.Sequence(steps)
    loaded.no_padding()
    loaded.no_truncation()
    return loaded.to_str()


def pretrained_model(name: str, revision: str | None) -> Any:
    # Loading can draw random numbers, and a trial that finds its work in the cache loads nothing.
    with torch.random.fork_rng(devices=[]):
        # Weights that the checkpoint lacks are then the same each time, and can be stored once.
        torch.default_generator.manual_seed(0)
        # A half-precision checkpoint would load as such, and train to NaN.
        model = transformers.AutoModel.from_pretrained(
            name, revision=revision, dtype=torch.float32, trust_remote_code=False
        )
    return with_quick_linear_layers(model)


def save_architecture(model: Any) -> dict[str, bytes]:
    config = model.config.to_dict()
    config.pop("_name_or_path", None)
    return {"encoder.json": json.dumps(config).encode()}


def restore_architecture(files: dict[str, bytes]) -> Any:
    """A model of the right shape, whose weights are still random."""
    config = _config_in(files)
    model = transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return with_quick_linear_layers(model)


def restore_model(files: dict[str, bytes], weights: dict[str, Tensor]) -> Any:
    """It takes `weights` as they are, and so never holds random ones beside them."""
    config = _config_in(files)
    kind: Any = transformers.MODEL_MAPPING[type(config)]
    model = kind.from_pretrained(None, config=config, state_dict=weights, dtype=torch.float32)
    return with_quick_linear_layers(model)


def _config_in(files: dict[str, bytes]) -> Any:
    return transformers.AutoConfig.for_model(**json.loads(files["encoder.json"]))


def is_plain(model: Any) -> bool:
    """Whether it can be run in parts. Any other encoder is run whole, which is slower."""
    return model.config.model_type in _PLAIN_STACKS and not getattr(model.config, "is_decoder", 0)


class Batch(NamedTuple):
    """The arguments of `hidden_states`."""

    tokens: Tensor
    layers: slice = slice(None)
    below: Tensor | None = None


def hidden_states(
    model: Any, tokens: Tensor, layers: slice = slice(None), below: Tensor | None = None
) -> Tensor:
    """The states after `layers`. `below` holds those before them, unless they start at 0."""
    present = tokens[:, :, 0] != PADDING
    padding_id = getattr(model.config, "pad_token_id", 0) or 0
    ids = tokens[:, :, 0].long().masked_fill(~present, padding_id)
    if not is_plain(model):
        return model(input_ids=ids, attention_mask=present).last_hidden_state
    states = model.embeddings(input_ids=ids) if below is None else below
    # Given a mask of two dimensions, transformers waits for the device to see if it is needed.
    mask = states.new_zeros(present.shape).masked_fill(~present, -torch.inf)[:, None, None]
    stack = getattr(model, _PLAIN_STACKS[model.config.model_type])
    if layers != slice(None):
        # A second stack over the same weights, since other threads may be running the first.
        stack = copy.copy(stack)
        stack._modules = stack._modules | {"layer": stack.layer[layers]}
    return stack(states, attention_mask=mask)[0]
