"""One batch for labellers: the strategy's rows and the audit's, in the project's proportion."""

import math

import numpy as np

from fairpick.data.history import Event, Status
from fairpick.learner import ActiveLearner


def draw_batch(learner: ActiveLearner, n: int, audit_share: float) -> list[Event]:
    """Ask the learner for up to ``n`` rows, and return the events.

    The share is counted over the whole campaign, so that batches of one row keep it too.
    """
    ledger, start = learner.ledger, len(learner.ledger.events)
    n = min(n, learner.remaining)
    audited = sum(ledger.is_audit(row) and ledger.status[row] != Status.FREE for row in ledger.asks)
    due = math.floor(audit_share * (ledger.spent + n) + 0.5) - audited
    trainable = np.count_nonzero((ledger.status == Status.FREE.value) & ~learner.reserved)
    # When either side has run out of rows, the other fills the batch.
    for_audit = learner.ask(min(n, max(due, n - int(trainable), 0)), purpose="audit")
    learner.ask(n - len(for_audit))
    return ledger.events[start:]
