"""The progress of one stage of pretraining."""

import torch

LOG_INTERVAL = 500  # gradient steps


class Schedule:
    """Counts up to `total_steps`. Every LOG_INTERVAL steps it prints the mean metrics and calls `save`."""

    def __init__(self, step, total_steps, save):
        self.step, self.total_steps, self.save, self.metrics = step, total_steps, save, []

    @property
    def progress(self):
        return min(self.step / self.total_steps, 1.0) if self.total_steps else 1.0

    def record_step(self, metrics):
        self.step += 1
        self.metrics.append(metrics)
        if self.step % LOG_INTERVAL == 0 or self.step == self.total_steps:
            print(f"step {self.step}: {torch.stack(self.metrics).mean(0).cpu().numpy().round(4)}", flush=True)
            self.metrics = []
            self.save()
