"""What can have a hand in an exchange."""

from typing import TYPE_CHECKING

from shepdog_sidecar.actions.messages import Head, Response

if TYPE_CHECKING:
    from shepdog_sidecar.intercept.flow import Flow


class Interceptor:
    """A request goes down the list until one answers it, and the response comes back up."""

    # The largest body that it is to be shown.
    max_body = 8 * 1024 * 1024
    # It answers in the service's place, so what it claims never leaves, and egress rules have no say.
    stands_in = False

    def claims(self, head: Head) -> bool:
        raise NotImplementedError

    def owns(self, host: str, port: int) -> bool:
        """Whether it stands in for all of this address, which is then never dialled."""
        return False

    def request(self, flow: "Flow") -> Response | None:
        """An answer, or None to pass the request on. To be shown the real response, set `flow.holds`."""
        return None

    def response(self, flow: "Flow", response: Response) -> Response:
        """What the agent is to get."""
        return response

    def end(self, flow: "Flow", delivered: bool) -> None:
        """The exchange is over, however it went."""
