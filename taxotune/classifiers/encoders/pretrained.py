"""The forms in which training uses a pretrained encoder. Nothing loads until it is needed."""

import warnings
from functools import lru_cache, partial

import numpy as np

from taxotune.classifiers.encoders.pooling import Pooling
from taxotune.classifiers.encoders.sentence_encoder import Backend, Parts, SentenceEncoder
from taxotune.classifiers.encoders.static_backend import StaticBackend
from taxotune.classifiers.encoders.tokenizing import Windower
from taxotune.classifiers.learner import Context
from taxotune.classifiers.memory import give_back_memory
from taxotune.classifiers.texts import Cache
from taxotune.errors import Note
from taxotune.search_spaces.ranges import Params

EncoderSource = tuple[str, str | None]
"""A name and a revision."""


def source_of(params: Params, context: Context) -> EncoderSource:
    return params["encoder"], context.revisions.get(params["encoder"])


def frozen_encoder(source: EncoderSource) -> SentenceEncoder:
    return SentenceEncoder(source, partial(_frozen_parts, *source))


def int8_encoder(source: EncoderSource, cache: Cache) -> SentenceEncoder:
    """Twice as fast on a CPU. `cache` lets all workers share one conversion."""
    return SentenceEncoder(("int8", source), partial(_int8_parts, source, cache))


def static_encoder(source: EncoderSource) -> SentenceEncoder:
    """The mean of a text's token vectors."""
    return SentenceEncoder(("static", source), partial(_static_parts, *source))


@lru_cache(maxsize=1)
def _frozen_parts(name: str, revision: str | None) -> Parts:
    from taxotune.classifiers.encoders.torch_backend import TorchBackend
    from taxotune.classifiers.encoders.transformer import pretrained_model

    return _parts_around(TorchBackend(pretrained_model(name, revision)), (name, revision))


def _int8_parts(source: EncoderSource, cache: Cache) -> Parts:
    from taxotune.classifiers.encoders.transformer import pretrained_model, pretrained_tokenizer
    from taxotune.classifiers.onnx.backend import OnnxBackend
    from taxotune.classifiers.onnx.graph import TracingError
    from taxotune.classifiers.onnx.tracing import states_graph

    def convert() -> np.ndarray:
        graph = states_graph(pretrained_model(*source), pretrained_tokenizer(*source), int8=True)
        return np.frombuffer(graph, np.uint8)

    try:
        return _parts_around(OnnxBackend(cache.get(f"int8 {source}", convert).tobytes()), source)
    except TracingError as error:
        warnings.warn(Note(f"{source[0]} runs without int8, and so slower: {error}."), stacklevel=1)
        return _frozen_parts(*source)


def _parts_around(backend: Backend, source: EncoderSource) -> Parts:
    from taxotune.classifiers.encoders.transformer import pretrained_tokenizer

    pooling = Pooling.of(*source)
    windower = Windower(pretrained_tokenizer(*source), pooling.prompt)
    give_back_memory()
    return Parts(windower, backend, pooling)


def _static_parts(name: str, revision: str | None) -> Parts:
    from taxotune.classifiers.encoders.transformer import pretrained_model, pretrained_tokenizer

    windower = Windower(pretrained_tokenizer(name, revision))
    weights = pretrained_model(name, revision).get_input_embeddings().weight
    table = weights.detach().numpy().astype(np.float16)
    # Every text has these, so they say nothing.
    table[[*windower.before, *windower.after]] = 0
    return Parts(windower, StaticBackend(table), Pooling())
