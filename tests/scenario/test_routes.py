"""Which paths a scenario's routes take in."""

import pytest

from shepdog_sidecar.actions.paths import route_path
from shepdog_sidecar.scenario.checks import Paths
from shepdog_sidecar.scenario.document import Node
from shepdog_sidecar.scenario.routes import Route


def routes(*texts):
    return [Route.parse(Node(text, "scenario.yaml", 1)) for text in texts]


@pytest.mark.parametrize("host", ["shop.example", "*.example", "10.1.2.3", "10.*", "[::1]:8000"])
def test_a_path_fits_however_its_host_is_written(host):
    paths = Paths(routes(f"POST {host}/orders/{{id}}"), [])
    assert paths.fit("/orders/7", "") == {"id": "7"}
    assert paths.fit("/refunds/7", "") is None


@pytest.mark.parametrize(
    ("path", "operation", "fits"),
    [
        ("/orders", "", True),
        ("/login", "", False),
        ("/v1/token", "", False),
        ("/v1%2Ftoken", "", False),
        ("/users/7", "", False),
        ("/users/7/orders", "", True),
        ("/mcp", "mcp:refund", True),
        ("/mcp", "mcp:ping", False),
    ],
)
def test_exceptions(path, operation, fits):
    paths = Paths(routes("POST *"), routes("*/login", "*/v1/token", "*/users/{id}", "*/mcp mcp:ping"))
    assert (paths.fit(route_path(path), operation) is not None) == fits
