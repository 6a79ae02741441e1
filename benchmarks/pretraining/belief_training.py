"""Supervised training of the belief network on the prior."""

from collections import deque

import torch

from benchmarks.pretraining.bonus_training import enable_autocast
from benchmarks.pretraining.episodes import get_batch_size
from rscg_agents.models.belief.soap import Soap
from rscg_agents.models.belief.supervision import collect_samples, compute_loss

LEARNING_RATE, WARMUP_STEPS, REPLAY_LENGTH = 2.5e-3, 100, 96
STEPS_PER_COLLECTION = 60  # with batches of half as many samples as games, each sample is used 1.5 times


def train_belief(belief, episode_stream, schedule, token_count):
    """Train until `schedule` ends, on batches of about `token_count` coalitions."""
    device = next(belief.parameters()).device

    def predict_belief(statistics, features, graph):
        with enable_autocast(device):
            return belief(statistics, features, graph)

    optimizer = Soap(belief.parameters(), 100 if device.type == "cuda" else 20)
    replay = deque(maxlen=REPLAY_LENGTH)
    first_step = schedule.step  # the optimizer is not stored, so its warm-up repeats after a resume
    while schedule.progress < 1:
        games, _, _, graph, incidence, horizon = next(episode_stream)
        replay.append((collect_samples(predict_belief, games, graph, incidence, horizon), graph))
        for _ in range(STEPS_PER_COLLECTION if len(replay) > 4 else 8):
            samples, graph = replay[torch.randint(len(replay), ()).item()]
            batch_size = get_batch_size(token_count, *graph.members.shape)
            indices = torch.randint(samples.statistics.counts.shape[1], (batch_size,), device=device)
            loss = compute_loss(predict_belief, samples.select_samples(indices), graph)
            warmup = min((schedule.step - first_step + 1) / WARMUP_STEPS, 1)
            optimizer.minimize_loss(loss, LEARNING_RATE * warmup * min((1 - schedule.progress) / 0.75, 1))
            schedule.record_step(loss.detach())
