"""Surrogates: models of a game, fitted to its sampled values, whose Shapley values have a closed form.

To add one, define a `Learner` in its own module and list it in `MODELS`. Held-out error sets its weight.
"""

from rscg_env.estimators.models import conjunctions, gaussian_process, linear, network, single_index
from rscg_env.estimators.models.base import Learner, make_untuned_learner

MODELS: dict[str, Learner] = {
    "linear": make_untuned_learner(linear.fit_surrogate),
    "conjunctions": make_untuned_learner(conjunctions.fit_surrogate),
    "gaussian-process": gaussian_process.tune_kernel,
    "single-index": make_untuned_learner(single_index.fit_surrogate),
    "network": make_untuned_learner(network.fit_surrogate),
}
