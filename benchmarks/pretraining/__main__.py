"""Train `ppo` from nothing: `python -m benchmarks.pretraining OUT`. Run it again to resume."""

import argparse
from pathlib import Path

import torch

from benchmarks.pretraining.belief_training import train_belief
from benchmarks.pretraining.bonus_training import Critic, train_bonus
from benchmarks.pretraining.episodes import SETTINGS, iterate_episodes
from benchmarks.pretraining.schedule import Schedule
from rscg_agents.devices import resolve_device
from rscg_agents.repeated.networks import BELIEF_VERSION, build_networks
from rscg_agents.sb3.checkpoint import Checkpoint


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--device", default="auto", help="where torch runs")
    parser.add_argument("--width", type=int, default=48, help="of the belief network")
    parser.add_argument("--depth", type=int, default=6, help="of the belief network")
    parser.add_argument("--tokens", type=int, default=4096, help="coalitions in a gradient step")
    parser.add_argument("--belief-steps", type=int, default=30_000, help="gradient steps of supervision")
    parser.add_argument("--bonus-steps", type=int, default=0, help="gradient steps of PPO on the bonus")
    return parser.parse_args()


def run_pretraining(arguments):
    torch.manual_seed(0)
    device, directory = resolve_device(arguments.device), arguments.output_directory
    architecture = {
        "belief": {"width": arguments.width, "depth": arguments.depth},
        "belief_version": BELIEF_VERSION,
    }
    scorer, belief = build_networks(**architecture)
    policy = torch.nn.ModuleDict({"scorer": scorer, "belief": belief}).to(device)
    models = torch.nn.ModuleDict(
        {"belief": belief, "bonus": scorer.bonus, "critic": Critic(arguments.width)}
    ).to(device)
    state_path, steps = directory / "state.pt", [0, 0]
    if state_path.exists():
        weights, steps = torch.load(state_path, device)
        models.load_state_dict(weights)

    def save_state():
        directory.mkdir(parents=True, exist_ok=True)
        torch.save((models.state_dict(), [belief_schedule.step, bonus_schedule.step]), state_path)
        Checkpoint("rscg", "structured", policy.state_dict(), policy_kwargs=architecture).save(
            directory / "ppo.safetensors"
        )

    belief_schedule = Schedule(steps[0], arguments.belief_steps, save_state)
    bonus_schedule = Schedule(steps[1], arguments.bonus_steps, save_state)
    episodes = iterate_episodes(sum(steps), SETTINGS, 2 * arguments.tokens, device)
    train_belief(belief, episodes, belief_schedule, arguments.tokens)
    train_bonus(models, episodes, bonus_schedule)
    save_state()


if __name__ == "__main__":
    run_pretraining(parse_arguments())
