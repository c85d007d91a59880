import numpy as np
import pytest

from fairpick.metrics import counts
from fairpick.metrics.disparities import worst_between


def test_group_means_follow_the_weights_and_pass_over_empty_groups():
    values, groups = np.array([1.0, 3, 10, 99]), np.array([0, 0, 2, -1], np.int16)
    means = counts.means(values, groups, 3, weights=np.array([3.0, 1, 2, 1]))
    np.testing.assert_array_equal(means, [1.5, np.nan, 10])
    assert worst_between([means]) == pytest.approx(8.5)
