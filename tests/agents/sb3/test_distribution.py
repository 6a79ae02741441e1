"""`StructureDistribution` against torch's `Categorical` over a list of the allowed structures."""

import pytest
import torch
from scipy import stats

import rscg_env as rs
from rscg_agents import StructureDistribution

RULES = [
    None,
    {"sizes": (2, 3)},
    {"apart": [(0, 4)], "together": [(1, 2)]},
    {"graph": [(0, 1), (1, 4), (4, 2)]},
]


def make_categorical(scores, structures):
    blocks = [list(structures.structure(index)) for index in range(structures.count)]
    return torch.distributions.Categorical(
        logits=torch.stack([scores[..., own].sum(-1) for own in blocks], -1)
    )


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("scale", [1, 30])
def test_distribution_matches_categorical_values_and_gradients(rules, scale):
    torch.manual_seed(0)
    structures = rs.Structures(5, rules)
    scores = (scale * torch.randn(2, 3, 32, dtype=torch.float64)).requires_grad_()
    actions = torch.randint(structures.count, (2, 3))
    for measure in (
        lambda distribution: distribution.log_prob(actions),
        lambda distribution: distribution.entropy(),
    ):
        actual, expected = (
            measure(StructureDistribution(scores, structures)),
            measure(make_categorical(scores, structures)),
        )
        torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-6)
        gradients = (torch.autograd.grad(value.sum(), scores)[0] for value in (actual, expected))
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)
    assert torch.equal(
        StructureDistribution(scores, structures).mode(), make_categorical(scores, structures).mode
    )


@pytest.mark.parametrize("rules", RULES)
def test_sample_follows_distribution(rules):
    torch.manual_seed(0)
    structures, scores = rs.Structures(5, rules), 0.5 * torch.randn(32, dtype=torch.float64)
    probabilities = make_categorical(scores, structures).probs
    samples = StructureDistribution(scores.expand(20_000, -1), structures).sample()
    assert (
        stats.chisquare(samples.bincount(minlength=structures.count), 20_000 * probabilities).pvalue > 0.001
    )
    log_probs = StructureDistribution(scores, structures).log_prob(torch.arange(structures.count))
    torch.testing.assert_close(log_probs.exp(), probabilities)


def test_minus_infinity_excludes_coalition():
    scores = torch.tensor([0, 0, 0, -torch.inf]).expand(50, -1)
    assert StructureDistribution(scores).sample().tolist() == [1] * 50
    assert StructureDistribution(scores).entropy().tolist() == [0] * 50


@pytest.mark.parametrize(
    ("scores", "message"),
    [([0.0] * 7, "shape"), ([0, 1, 2, torch.nan], "NaN"), ([0, -torch.inf], "every")],
)
def test_distribution_rejects_invalid_scores(scores, message):
    with pytest.raises(ValueError, match=message):
        StructureDistribution(torch.tensor([scores])).sample()
