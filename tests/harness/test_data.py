"""The seed decides the data."""

import hashlib

import pytest

from tests.ops.bnorm.cases import TYPES
from tests.support import SMALL

pytestmark = pytest.mark.gpu


@pytest.mark.thorough
def test_a_seed_gives_the_same_data_on_every_back_end(mdriver):
    def digest(driver, options=""):
        dumps = driver.dumps([f"{base} -n 4 -c 7 -H 9 -W 9 -m 1" for base in TYPES[:3]], options)
        return hashlib.sha256(b"".join(d[name].tobytes() for d in dumps for name in ("x", "scale"))).hexdigest()[:16]

    assert digest(mdriver) == "5cb5b154a8387c68"
    seven = digest(mdriver, "--seed 7")
    assert seven == digest(mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=7)) != digest(mdriver, "--seed 8")
    assert seven == digest(mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=9), "--seed 7")


def test_seed_zero_in_the_environment_draws_one(mdriver):
    first, second = (mdriver.env(MIOPEN_DEBUG_DRIVER_PRNG_SEED=0).record(SMALL)["seed"] for _ in range(2))
    assert first != second
