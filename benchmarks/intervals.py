"""The widths and coverage in docs/intervals.md: `python -m benchmarks.intervals [widths] [coverage]`."""

import sys

import numpy as np
from scipy import stats

import rscg_env as rs
from rscg_env.games.coalitions import build_additive_table
from rscg_env.seeding import derive_seed

GUARANTEED = ("sci", "dci1", "dci2", "kl", "pooled", "anytime")
RUNS = {10: 1000, 1000: 500, 100_000: 100}  # by queries
GAMES_PER_ROW = 20


def _sample_chain(rng, n_states):
    return rng.dirichlet(np.ones(n_states), n_states)


def sample_non_monotone_game(rng, n=5):
    stages = [np.append(0, rng.normal(size=2**n - 1)) for _ in range(4)]
    return rs.MarkovGame(stages, _sample_chain(rng, 4), discount=0.9)


def sample_near_constant_game(rng, n=7):
    """Additive, except for a large value at one mid-sized coalition that small samples miss."""
    stages = [build_additive_table(rng.uniform(1, 2, n)) for _ in range(3)]
    for stage in stages:
        stage[0b111] += 50
    return rs.MarkovGame(stages, _sample_chain(rng, 3))


def sample_dictator_game(rng, n=4):
    """Each player is the dictator of one state and a dummy in the others."""
    return rs.MarkovGame([rs.VotingGame(row, 1) for row in np.eye(n, dtype=int)], _sample_chain(rng, n))


def sample_rare_state_game(rng, n=5):
    """Player 0 is the dictator of a state that has 3% of the weight, and a dummy elsewhere."""
    stages = [
        rs.VotingGame([0, *rng.integers(1, 9, n - 1)], "majority"),
        rs.VotingGame([1] + [0] * (n - 1), 1),
    ]
    return rs.MarkovGame(stages, [[0.97, 0.03]] * 2)


def make_sampler(name, n_players, n_states):
    return lambda rng: rs.random_markov_game(name, rng, n_players, n_states)


COVERAGE_GAMES = {
    "voting": make_sampler("voting", 15, 4),
    "multiple access": make_sampler("multiple-access", 5, 4),
    "non-monotone": sample_non_monotone_game,
    "near-constant": sample_near_constant_game,
    "dictator/dummy": sample_dictator_game,
    "rare state": sample_rare_state_game,
}
WIDTH_ROWS = [
    *((f"51 voters, {n} states", make_sampler("voting", 51, n), 10_000) for n in (4, 10, 50)),
    *(
        (f"multiple access, 10 players, {n} states", make_sampler("multiple-access", 10, n), 10_000)
        for n in (4, 10, 50)
    ),
    ("51 voters, 1 state", make_sampler("voting", 51, 1), 10_000),
    ("51 voters, 4 states", make_sampler("voting", 51, 4), 100),
    ("multiple access, 10 players, 4 states", make_sampler("multiple-access", 10, 4), 100),
    ("non-monotone", sample_non_monotone_game, 10_000),
    ("non-monotone", sample_non_monotone_game, 10),
    ("dictator/dummy", sample_dictator_game, 10_000),
    ("dictator/dummy", sample_dictator_game, 100),
]


def count_covered(game, queries, runs, method, **options):
    """Count the runs in which each player's interval contains the exact value, [n]."""
    exact = rs.shapley(game)
    total = np.zeros(len(exact), int)
    for run in range(runs):
        intervals = rs.shapley_intervals(
            game, queries, method, seed=derive_seed("coverage", queries, run), **options
        )
        total += (intervals.lower - 1e-12 <= exact) & (exact <= intervals.upper + 1e-12)
    return total


def compute_undercoverage_p_value(counts, runs, confidence=0.95):
    """Test the minimum of `counts` against coverage `confidence`, with a Bonferroni correction."""
    return min(1.0, np.size(counts) * stats.binom.cdf(np.min(counts), runs, confidence))


def _print_table(header, rows):
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def _measure_width_row(name, sample_game, queries):
    methods = ("dci1", "dci2", "sci", "kl", "anytime", "pooled")
    widths = np.zeros((GAMES_PER_ROW, len(methods)))
    for run in range(GAMES_PER_ROW):
        game = sample_game(np.random.default_rng(derive_seed("width games", 0, run)))
        seed = derive_seed("widths", 0, run)
        widths[run] = [
            rs.shapley_intervals(game, queries, method, seed=seed).width.mean() for method in methods
        ]
    gains = widths[:, :2].min(axis=1) / widths[:, -1]
    means = (f"{width:#.3g}" for width in widths.mean(axis=0))
    return name, f"{queries:,}", *means, f"**{gains.mean():.2f}** ({gains.min():.2f})"


def print_widths():
    """`pooled` is what `auto` runs whenever it cannot enumerate."""
    header = ("game", "queries", "dci1", "dci2", "sci", "kl", "anytime", "pooled", "gain (minimum)")
    _print_table(header, (_measure_width_row(*row) for row in WIDTH_ROWS))


def print_coverage():
    p_values = []

    def iter_rows():
        for name, sample_game in COVERAGE_GAMES.items():
            game = sample_game(np.random.default_rng(0))
            for queries, runs in RUNS.items():
                counts = [count_covered(game, queries, runs, method) for method in GUARANTEED]
                p_values.extend(compute_undercoverage_p_value(count, runs) for count in counts)
                yield name, f"{queries:,}", *(f"{100 * count.mean() / runs:.1f}" for count in counts)

    _print_table(("game", "queries", *GUARANTEED), iter_rows())
    print(f"Minimum p-value for a player below 95%, of {len(p_values)} cells: {min(p_values):.3f}\n")
    game, inners = rs.VotingGame([1] * 51, 26), ("clopper-pearson", "wilson", "adjusted-wald", "wald")
    _print_table(
        inners,
        [[f"{count_covered(game, 50, 1000, 'dci2', inner=inner).mean() / 10:.1f}" for inner in inners]],
    )


if __name__ == "__main__":
    for table_name in sys.argv[1:] or ("widths", "coverage"):
        {"widths": print_widths, "coverage": print_coverage}[table_name]()
