"""Fairness measures, for any model's predictions."""

from typing import TYPE_CHECKING

from fairpick._lazy import lazy_exports

if TYPE_CHECKING:
    from fairpick.metrics.group import (
        demographic_parity_gap,
        demographic_parity_ratio,
        equal_opportunity_gap,
        equalized_odds_gap,
        selection_rates,
        true_positive_rates,
    )
    from fairpick.metrics.independence import unfairness
    from fairpick.metrics.individual import (
        lipschitz_unfair_share,
        unfair_share,
        unfair_share_bound,
        unfair_share_of_close,
        worst_pairs,
    )
    from fairpick.metrics.theory import (
        active_label_bound,
        active_round_labels,
        counter_coefficient,
        passive_pair_bound,
        uniform_unfair_share,
    )

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "group": [
            "demographic_parity_gap",
            "demographic_parity_ratio",
            "equal_opportunity_gap",
            "equalized_odds_gap",
            "selection_rates",
            "true_positive_rates",
        ],
        "independence": ["unfairness"],
        "individual": [
            "lipschitz_unfair_share",
            "unfair_share",
            "unfair_share_bound",
            "unfair_share_of_close",
            "worst_pairs",
        ],
        "theory": [
            "active_label_bound",
            "active_round_labels",
            "counter_coefficient",
            "passive_pair_bound",
            "uniform_unfair_share",
        ],
    },
)
__all__ = __dir__()
