import numpy as np
import pytest


@pytest.fixture
def stack():
    """Twelve different frames with fringes, neither square nor even."""
    t, y, x = np.ogrid[:12, :45, :62]
    return (100 + 4 * t + 60 * np.cos(1.7 * x + 1.3 * y + t)).astype(np.uint8)
