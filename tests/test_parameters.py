"""Parameters that follow m."""

import numpy as np
import pytest

from nnsim.parameters import Power


@pytest.mark.parametrize("number", [float, np.float64])
def test_a_power_is_spelled_alike_from_a_config_and_from_a_table(number):
    assert str(Power(number(-1 / 6), number(0.6))) == "0.6*m^(-1/6)"
    assert str(Power(number(0.123456789012345), number(2))) == "2*m^0.123456789012345"
