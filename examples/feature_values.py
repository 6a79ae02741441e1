"""The Shapley value of each feature of a diabetes model. Every call trains and scores a model.

Run `python examples/feature_values.py`. It writes feature_values.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

import rscg_env as rs

data = load_diabetes()  # 442 patients and 10 measurements, from Efron, Hastie, Johnstone and Tibshirani
train, test, train_target, test_target = train_test_split(data.data, data.target, random_state=0)


def score_features(features):
    """R² on the test patients, for a model that sees only `features` (bool [10])."""
    if not features.any():
        return 0.0
    model = Ridge(alpha=0.1).fit(train[:, features], train_target)
    return model.score(test[:, features], test_target)


game = rs.FunctionGame(
    lambda batch: [score_features(features) for features in batch],
    10,
    names=data.feature_names,
    deterministic=True,
)
result = rs.estimate_shapley(game, calls=200, seed=0)  # all the coalitions would take 1,024

order = np.argsort(result.estimate)
for player in order[::-1]:
    print(f"{game.names[player]:4} {result.estimate[player]:7.4f} ± {result.width[player] / 2:.4f}")
print(f"They add up to the full model's R² of {result.estimate.sum():.4f}, from {result.calls} calls.")

figure, axes = plt.subplots(figsize=(6, 3.5), layout="constrained")
axes.barh(np.array(game.names)[order], result.estimate[order], xerr=result.width[order] / 2, capsize=3)
axes.set(title=f"Diabetes: what each feature adds, from {result.calls} calls")
axes.set(xlabel="Shapley value of R², with its approximate 95% interval")
figure.savefig("feature_values.png", dpi=130)
plt.close(figure)
