"""How unfair the model would be after one more label, for each row and each label that it could get.

``solver`` finds the refitted coefficients of L2 logistic regression without refitting, ``counting`` counts their
decisions on the pool from the logits of ``lookup``, ``measure`` turns decisions into unfairness, and ``outcomes`` joins
them, or else really refits.
"""
