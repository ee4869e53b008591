"""Every way takes and returns the rows of all graphs end to end, as the layers around it have them."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.functional import scaled_dot_product_attention as sdpa

from peers.given import Given, eager

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]


def written_out(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    logits: Tensor = (q * q.shape[-1] ** -0.5) @ k.mT
    return logits.softmax(-1) @ v


def attend_alike(attend: Attend, size: int, heads: int, *qkv: Tensor) -> Tensor:
    """For the rows of graphs that all have this size."""
    rows, width = qkv[0].shape
    by_head = (x.view(rows // size, size, heads, width // heads).transpose(1, 2) for x in qkv)
    return attend(*by_head).transpose(1, 2).reshape(rows, width)


def attend_runs(attend: Attend, heads: int, sizes: list[int], rows: list[int], *qkv: Tensor) -> Tensor:
    """For runs of rows, each of which holds graphs of one size."""
    runs = zip(sizes, *(x.split(rows) for x in qkv), strict=True)
    return torch.cat([attend_alike(attend, size, heads, *parts) for size, *parts in runs])


def graph_by_graph(given: Given) -> Attend:
    sizes = given["sizes"].tolist()
    return partial(attend_runs, sdpa, given.heads, sizes, sizes)


def size_by_size(given: Given, attend: Attend = sdpa) -> Attend:
    sizes, counts = given["sizes"].unique(return_counts=True)
    if len(sizes) == 1:
        return partial(attend_alike, attend, int(sizes), given.heads)
    order = given["sizes"].repeat_interleave(given["sizes"]).argsort(stable=True)
    places = order.argsort()
    runs = partial(attend_runs, attend, given.heads, sizes.tolist(), (sizes * counts).tolist())
    return lambda *qkv: runs(*(x.index_select(0, order) for x in qkv)).index_select(0, places)


def padded(given: Given) -> Attend:
    sizes = given["sizes"]
    longest = int(sizes.max())
    # A mask whose rows are not aligned would be copied in every call.
    is_node = torch.arange(-(-longest // 16) * 16, device=given.device) < sizes[:, None]
    mask = torch.where(is_node, 0.0, -torch.inf)[:, None, None, :longest]
    places = is_node[:, :longest].flatten().nonzero().squeeze(1)
    rows = len(sizes) * longest

    def attend(*qkv: Tensor) -> Tensor:
        spread = (x.new_zeros(rows, x.shape[1]).index_copy_(0, places, x) for x in qkv)
        out = attend_alike(partial(sdpa, attn_mask=mask), longest, given.heads, *spread)
        return out.index_select(0, places)

    return attend


def nested(given: Given) -> Attend:
    sizes = given["sizes"]
    offsets, shortest, longest = pad(sizes.cumsum(0), (1, 0)), int(sizes.min()), int(sizes.max())

    def jagged(x: Tensor) -> Tensor:
        by_head = x.unflatten(1, (given.heads, -1))
        graphs = torch.nested.nested_tensor_from_jagged(
            by_head, offsets, min_seqlen=shortest, max_seqlen=longest
        )
        return graphs.transpose(1, 2)

    return lambda q, k, v: sdpa(jagged(q), jagged(k), jagged(v)).transpose(1, 2).values().flatten(1)


def nested_kernel(given: Given) -> Attend:
    """The kernel that SDPA runs on nested float32 tensors, without their cost in Python."""
    offsets, longest = pad(given["sizes"].cumsum(0), (1, 0)).int(), int(given["sizes"].max())

    def attend(*qkv: Tensor) -> Tensor:
        by_head = (x.view(1, len(x), given.heads, -1) for x in qkv)
        out: Tensor = torch.ops.aten._efficient_attention_forward(
            *by_head, None, offsets, offsets, longest, longest, 0.0, 0, True
        )[0]
        return out.view(qkv[0].shape)

    return attend


def forward(attention: Callable[[Given], Attend], given: Given) -> Callable[[], Tensor]:
    return partial(attention(given), given["q"], given["k"], given["v"])


WAYS = [
    eager("SDPA graph by graph", partial(forward, graph_by_graph), ["cpu"]),
    eager("SDPA size by size", partial(forward, size_by_size)),
    eager("products size by size", partial(forward, partial(size_by_size, attend=written_out))),
    eager("SDPA padded", partial(forward, padded)),
    eager("SDPA nested", partial(forward, nested), ["cuda"]),
    eager("SDPA's nested kernel", partial(forward, nested_kernel), ["cuda"]),
]
