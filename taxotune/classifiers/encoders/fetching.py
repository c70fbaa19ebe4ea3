"""Downloading an encoder beforehand, for nodes that have no network."""

from taxotune.classifiers.encoders.pooling import Pooling
from taxotune.classifiers.encoders.transformer import pretrained_model, pretrained_tokenizer
from taxotune.errors import InputError
from taxotune.search_spaces.encoders import find_encoder


def fetch_encoder(name: str) -> None:
    """It loads all that a trial would, so the hub's cache also learns which files do not exist."""
    encoder = find_encoder(name)
    try:
        for load in (pretrained_tokenizer, pretrained_model, Pooling.of):
            load(encoder.name, encoder.revision)
    except OSError as error:
        raise InputError(f"The encoder {name} could not be fetched: {error}") from error
