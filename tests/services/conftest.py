import pytest


@pytest.fixture(scope="session")
def shop():
    # Its servers take seconds to import, which collecting the tests should not pay.
    from tests.services.shop import open_shop

    with open_shop() as opened:
        yield opened
