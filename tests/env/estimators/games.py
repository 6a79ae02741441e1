import numpy as np


def evaluate_mixed_game(members):
    amounts = np.linspace(0.2, 2, members.shape[1])
    return 7 + np.sqrt(members @ amounts) + (members[:, 0] & members[:, -1] & ~members[:, len(amounts) // 2])
