"""Fairness measures, for any model's predictions."""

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
