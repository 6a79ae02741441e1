"""Finds communities, such as divisions, whose players mostly meet each other, by the Louvain method.

Under independent priors the mean skill of a large community would be almost certainly 0, and a few matches
between communities could not correct that. So each community gets a skill offset of its own.
"""

import numpy as np
from scipy import sparse

from rscg_agents.models.ratings.design import Indices
from rscg_env.arrays import Floats, Ints
from rscg_env.compiled import kernel

_MAX_EDGES = 1_000_000
_MAX_PASSES = 30


def find_communities(sides: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """The members [players, communities] of nested communities, from `sides` [matches, players]."""
    graph, labels = _sample_graph(sides, rng), np.arange(sides.shape[1])
    levels = [sparse.csr_array((len(labels), 0), dtype=np.int8)]
    while True:
        moved = _move_nodes(graph.indptr, graph.indices, graph.data, graph.sum(axis=1))
        communities, merged = np.unique(moved, return_inverse=True)
        if len(communities) in (1, len(merged)):
            return sparse.hstack(levels, format="csr")
        indicator = sparse.eye_array(len(communities), dtype=np.int8, format="csr")[merged]
        levels.append(indicator[labels])
        graph, labels = sparse.csr_array(indicator.T @ graph @ indicator), merged[labels]


def _sample_graph(sides: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """Edge counts [players, players]: each appearance is joined to a random other player of its match."""
    entries = rng.choice(sides.nnz, _MAX_EDGES) if sides.nnz > _MAX_EDGES else np.arange(sides.nnz)
    rows = np.searchsorted(sides.indptr, entries, side="right") - 1
    starts, sizes = sides.indptr[rows], np.diff(sides.indptr)[rows]
    partners = starts + (entries - starts + rng.integers(1, np.maximum(sizes, 2))) % sizes
    endpoints = sides.indices[entries], sides.indices[partners]
    graph = sparse.csr_array((np.ones(len(entries)), endpoints), (sides.shape[1], sides.shape[1]))
    return sparse.csr_array(graph + graph.T)


@kernel
def _move_nodes(starts: Indices, neighbors: Indices, weights: Floats, degrees: Floats) -> Ints:
    """Labels [nodes] of a CSR graph, after moving one node at a time while that raises the modularity."""
    labels, volumes, links = np.arange(len(degrees)), degrees.copy(), np.zeros(len(degrees))
    total_degree = degrees.sum()
    for _ in range(_MAX_PASSES):
        move_count = 0
        for node in range(len(degrees)):
            current, share = labels[node], degrees[node] / total_degree
            volumes[current] -= degrees[node]
            for edge in range(starts[node], starts[node + 1]):
                if neighbors[edge] != node:
                    links[labels[neighbors[edge]]] += weights[edge]
            best, best_gain = current, links[current] - share * volumes[current]
            for edge in range(starts[node], starts[node + 1]):
                label = labels[neighbors[edge]]
                gain = links[label] - share * volumes[label]
                if gain > best_gain:
                    best = label
                best_gain = max(best_gain, gain)
                links[label] = 0.0
            labels[node] = best
            volumes[best] += degrees[node]
            move_count += best != current
        if move_count == 0:
            break
    return labels
