import random
import re

import pytest

from pin_jax.data.augmentation.pools import drawn, from_pattern

POOLS = (
    "full_name,first_name,last_name,city,country,street_address,street_or_place,postcode,email,phone,company,"
    "username,url,reference,date,money,colour,language,job,title,venue,product,duration,dish,cuisine,nickname"
)


@pytest.mark.parametrize("pool", POOLS.split(","))
def test_a_pool_gives_varied_finished_values_that_follow_from_the_seed(pool):
    first, second = ([drawn(pool, rng) for _ in range(500)] for rng in (random.Random(0), random.Random(0)))
    assert first == second
    assert len(set(first)) > 30
    assert all(re.fullmatch(r"[^\s{}|?#]+( [^\s{}|?#]+)*", value) for value in first)


def test_a_pattern_keeps_its_other_characters():
    assert re.fullmatch(r"INV-[A-Z]{2}/[0-9]{3}", from_pattern("INV-??/###", random.Random(0)))
