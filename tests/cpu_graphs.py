"""A stand-in for CUDA graphs on a CPU, with the same rules.

Recording changes nothing and may not read a value back. A replay runs the recorded operators on
the recorded tensors, and none of the Python between them.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from taxotune.classifiers.bert import graphs, loop

# On a GPU each of these waits for the device, or copies from the host.
_FORBIDDEN = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "lift_fresh"}


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, operator, _, arguments=(), keywords=None):
        assert operator.overloadpacket.__name__ not in _FORBIDDEN, operator
        if operator.is_view or torch.Tag.inplace_view in operator.tags:
            return operator(*arguments, **keywords or {})
        for formal, given in zip(operator._schema.arguments, arguments, strict=False):
            if formal.alias_info and formal.alias_info.is_write:
                self.overwritten += [(t.data, t.detach().clone()) for t in tree_leaves(given)]
        result = operator(*arguments, **keywords or {})
        call = tree_map_only(torch.Tensor, lambda t: t.data, (arguments, keywords or {}, result))
        self.operators += [(operator, *call)] if operator.namespace == "aten" else []
        return result

    def __exit__(self, *error):
        super().__exit__(*error)
        for tensor, before in reversed(self.overwritten):
            tensor.copy_(before)

    def replay(self):
        self.replays += 1
        for operator, arguments, keywords, result in self.operators:
            fresh = operator(*arguments, **keywords)
            for kept, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if isinstance(kept, torch.Tensor):
                    kept.copy_(new)


def install(monkeypatch):
    stream = SimpleNamespace(wait_stream=lambda _: None)
    monkeypatch.setattr(loop, "has_graphs", lambda _: True)
    monkeypatch.setattr(graphs, "_side_stream", lambda: stream)
    for name, stand_in in {
        "CUDAGraph": Graph,
        "graph": lambda graph, *_, **__: graph,
        "graph_pool_handle": lambda: None,
        "current_stream": lambda: stream,
        "stream": nullcontext,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
