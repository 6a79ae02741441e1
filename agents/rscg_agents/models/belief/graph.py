"""The graph on which the belief network passes messages.

Its vertices are the allowed coalitions and the *nodes*: one for the game, one per player and one per pair.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

_MAX_DENSE_COALITIONS = 256  # beyond this, a sparse product is faster on a CPU


class SparseMatrix(NamedTuple):
    """Compressed sparse rows. `embedding_bag` multiplies by them several times as fast as torch.sparse."""

    columns: Tensor
    row_starts: Tensor
    weights: Tensor


def propagate_messages(matrix: Tensor | SparseMatrix, messages: Tensor) -> Tensor:
    """Multiply `messages` [senders, ...] by `matrix` [receivers, senders]."""
    rows = messages.flatten(1)
    if isinstance(matrix, SparseMatrix):
        rows = embedding_bag(
            matrix.columns, rows.float(), matrix.row_starts, mode="sum", per_sample_weights=matrix.weights
        )
    else:
        rows = matrix @ rows
    return rows.view(-1, *messages.shape[1:])


class CoalitionGraph(NamedTuple):
    members: Tensor  # [coalitions, n], 1 for a member
    sizes: Tensor  # [coalitions, 1], at least 1
    node_members: Tensor  # [nodes, n]
    node_kinds: Tensor  # [nodes, 3], one-hot: game, player or pair
    pooling: Tensor  # [nodes, coalitions]: the sum over the coalitions that contain a node
    nesting: Tensor  # [nodes, nodes]: the mean over the nested nodes of each other kind
    broadcast: Tensor  # [coalitions, 2 * nodes]: the mean, then a scaled sum, over the nodes in a coalition
    to_square: Tensor  # [n * n, nodes]: entry (i, j) is the node of {i, j}
    from_square: Tensor  # [nodes, n * n]
    from_subsets: Tensor | SparseMatrix  # the mean over the allowed coalitions with one member fewer
    from_supersets: Tensor | SparseMatrix  # and with one member more


def build_graph(coalitions: NDArray[np.int64], n_players: int, device: torch.device) -> CoalitionGraph:
    """Build the graph of `coalitions`, which are bitmasks in increasing order."""
    bits = 1 << np.arange(n_players)
    square = (bits[:, None] | bits).ravel()
    nodes = np.r_[0, bits, np.setdiff1d(square, bits)]
    members, sizes = (
        coalitions[:, None] & bits > 0,
        np.bitwise_count(coalitions)[:, None].clip(1).astype(float),
    )
    node_kinds = np.bitwise_count(nodes) == np.arange(3)[:, None]
    contains = coalitions[:, None] & nodes == nodes
    nested = nodes[:, None] & nodes == nodes
    nested = nested ^ nested.T
    to_square = square[:, None] == nodes
    dense = (
        members,
        sizes,
        nodes[:, None] & bits > 0,
        node_kinds.T,
        contains.T,
        sum(_normalize_rows(nested & kind) for kind in node_kinds),
        np.c_[
            sum(_normalize_rows(contains & kind) for kind in node_kinds),
            contains * (node_kinds[1] / 3 + node_kinds[2] / sizes),
        ],
        to_square,
        _normalize_rows(to_square.T),
    )
    rows, players = np.nonzero(members & np.isin(coalitions[:, None] ^ bits, coalitions))
    columns = np.searchsorted(coalitions, coalitions[rows] ^ bits[players])
    tensors = [torch.tensor(np.ascontiguousarray(matrix, np.float32), device=device) for matrix in dense]
    neighbors = (
        _build_mean_operator(receivers, senders, len(coalitions), device)
        for receivers, senders in ((rows, columns), (columns, rows))
    )
    return CoalitionGraph._make([*tensors, *neighbors])


def _normalize_rows(matrix: NDArray[np.bool]) -> NDArray[np.float64]:
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True).clip(1))


def _build_mean_operator(
    receivers: NDArray[np.int64], senders: NDArray[np.int64], size: int, device: torch.device
) -> Tensor | SparseMatrix:
    """The [size, size] matrix that averages each receiver's incoming edges."""
    weights = (1 / np.bincount(receivers)[receivers]).astype(np.float32)
    matrix = scipy.sparse.csr_array((weights, (receivers, senders)), shape=(size, size))
    if size <= _MAX_DENSE_COALITIONS or (device.type == "cuda" and size <= 16 * _MAX_DENSE_COALITIONS):
        return torch.tensor(matrix.toarray(), device=device)
    parts = matrix.indices, matrix.indptr[:-1], matrix.data
    return SparseMatrix(*(torch.tensor(part, device=device) for part in parts))
