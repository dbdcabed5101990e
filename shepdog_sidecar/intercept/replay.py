"""The interceptors for `--cassette`: one keeps a model's real responses, and one plays them back."""

from collections.abc import Callable

from shepdog_sidecar.actions.messages import Head, Response
from shepdog_sidecar.cassette.player import Mismatch, Player
from shepdog_sidecar.cassette.tape import MAX_BODY_BYTES, Answer, Question, question
from shepdog_sidecar.dialects import is_model_request
from shepdog_sidecar.intercept.flow import Flow, Refusal
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.policy.masking import Masker


class _OnModelCalls(Interceptor):
    max_body = MAX_BODY_BYTES

    def __init__(self, masker: Masker) -> None:
        self._masker = masker

    def claims(self, head: Head) -> bool:
        return is_model_request(head.method, head.target)

    def _question(self, flow: Flow) -> Question | None:
        head, request = flow.head, flow.request
        return (
            question(head.method, head.host, head.target, request.body, self._masker)
            if request.is_whole
            else None
        )


class Capture(_OnModelCalls):
    def __init__(self, keep: Callable[[Question, Answer], None], masker: Masker) -> None:
        super().__init__(masker)
        self._keep = keep

    def request(self, flow: Flow) -> None:
        flow.keeps_body = True

    def end(self, flow: Flow, delivered: bool) -> None:
        if flow.was_forwarded and flow.observer.status is not None and (problem := self._put(flow)):
            flow.note_gap("cassette_failed", f"A model response could not be put on the cassette: {problem}.")

    def _put(self, flow: Flow) -> str | None:
        asked, real = self._question(flow), flow.own or flow.so_far()
        if asked is None or real is None:
            return f"a body is over {MAX_BODY_BYTES >> 20} MiB or cannot be decoded"
        try:
            self._keep(
                asked, Answer(real.status, real.headers.get("content-type", ""), real.body, not flow.own)
            )
        except OSError as error:
            return error.strerror
        return None


class Replay(_OnModelCalls):
    stands_in = True

    def __init__(self, player: Player, masker: Masker) -> None:
        super().__init__(masker)
        self._player = player

    def request(self, flow: Flow) -> Response:
        flow.fields["source"] = "cassette"
        asked = self._question(flow)
        answer = self._player.play(asked) if asked else Mismatch("A model request is too large to match.", "")
        if isinstance(answer, Mismatch):
            flow.note_gap("cassette_mismatch", answer.where)
            # SDKs do not retry a 400.
            raise Refusal(400, "cassette_mismatch", f"{answer.where} {answer.how}")
        flow.is_streamed = True
        flow.ending = "upstream_closed" if answer.cut else "whole"
        return Response(answer.status, {"content-type": answer.content_type}, answer.body)
