"""The registry of interval methods. To add one, define a `Method` in its own module and list it here."""

from rscg_env.estimators import anytime, planned, pooled, static
from rscg_env.estimators.request import Method

METHODS: dict[str, Method] = {
    "pooled": pooled.METHOD,
    "sci": static.METHOD,
    **{name: planned.make_method(name) for name in planned.PLANNED},
    "anytime": anytime.METHOD,
}
