"""The interceptors for `--cassette`: one keeps real responses, and one plays a model's back."""

from collections.abc import Callable, Sequence
from typing import Any

from shepdog_sidecar.actions.messages import Head, Response, json_response
from shepdog_sidecar.cassette.listing import Listings, is_listing
from shepdog_sidecar.cassette.player import Mismatch, Played, Player
from shepdog_sidecar.cassette.recording import Recording
from shepdog_sidecar.cassette.tape import MAX_BODY_BYTES, Answer, Question, Tape, question
from shepdog_sidecar.dialects import is_model_request
from shepdog_sidecar.intercept.flow import Flow, Refusal
from shepdog_sidecar.intercept.interceptor import Interceptor
from shepdog_sidecar.policy.masking import MASK, Masker
from shepdog_sidecar.policy.providers import is_model_provider

_MAX_WAITING_LISTINGS = 16
# Codex takes this status as its cue to use HTTP.
_NO_SOCKET = json_response(426, {"error": {"message": "With --cassette, call the model over HTTP."}})


def _is_model_socket(head: Head) -> bool:
    """An attempt to use a WebSocket for an API that also takes plain requests."""
    return head.headers.get("upgrade", "").lower() == "websocket" and is_model_request("POST", head.target)


def _question(flow: Flow) -> Question | None:
    head, request = flow.head, flow.request
    return question(head.method, head.host, head.target, request.body) if request.is_whole else None


class Capture(Interceptor):
    max_body = MAX_BODY_BYTES

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._hosts: set[str] = set()
        # Lists of models, until their host turns out to serve one. A shop may have `/models` too.
        self._listings: dict[tuple[str, str], tuple[Question, Answer]] = {}

    def claims(self, head: Head) -> bool:
        is_call = is_model_request(head.method, head.target)
        is_models = is_call or is_listing(head.method, head.path) or _is_model_socket(head)
        return is_models or self._recording.has_services

    def request(self, flow: Flow) -> Response | None:
        flow.keeps_body = True
        if self._recording.has_services:
            flow.observer.protocol.keeps_results = True
        return _NO_SOCKET if _is_model_socket(flow.head) else None

    def end(self, flow: Flow, delivered: bool) -> None:
        if self._recording.has_services and not flow.is_model:
            self._put_service(flow)
        elif flow.was_forwarded and flow.observer.status is not None and (problem := self._put(flow)):
            flow.note_gap("cassette_failed", f"A model response could not be put on the cassette: {problem}.")

    def _put_service(self, flow: Flow) -> None:
        # A cassette of a model alone is spared these imports.
        from shepdog_sidecar.intercept.service_capture import capture

        def put(exchange: dict[str, Any]) -> None:
            try:
                self._recording.add_service(flow.head.host, flow.head.port, exchange)
            except OSError as error:
                flow.note_gap(
                    "cassette_failed", f"An answer could not be put on the cassette: {error.strerror}."
                )

        # A result that comes later ends its flow a second time.
        if not flow.is_taped:
            flow.is_taped = True
            capture(flow, self._recording.masker, put)

    def _put(self, flow: Flow) -> str | None:
        asked, real = _question(flow), flow.own or flow.so_far()
        is_call = not is_listing(flow.head.method, flow.head.path)
        if asked is None or real is None:
            return f"a body is over {MAX_BODY_BYTES >> 20} MiB or cannot be decoded" if is_call else None
        answer = Answer(real.status, real.headers.get("content-type", ""), real.body, not flow.own)
        if is_call:
            self._hosts.add(asked.host)
        elif len(self._listings) < _MAX_WAITING_LISTINGS:
            self._listings[asked.host, asked.path] = asked, answer
        try:
            for place in [each for each in self._listings if each[0] in self._hosts]:
                self._recording.add(*self._listings.pop(place))
            if is_call and self._recording.add(asked, answer):
                flow.fields["notice"] = (
                    "The model gave a key that no request held. It is masked in the cassette, "
                    f"so a replay will give {MASK} in its place."
                )
        except OSError as error:
            return error.strerror
        return None


class Replay(Interceptor):
    max_body = MAX_BODY_BYTES

    def __init__(
        self,
        tape: Tape,
        masker: Masker,
        ignore: Sequence[str] = (),
        then_live: bool = False,
        has_faulted: Callable[[], bool] = bool,
    ) -> None:
        self._player = Player(tape, masker, ignore)
        self._listings = Listings(tape)
        self._paths = {(each.asked.host, each.asked.path.partition("?")[0]) for each in tape.entries}
        self._has_services = tape.has_services
        self._has_faulted = has_faulted
        self._is_live = False
        # What may go on to the model must pass the policy first.
        self.stands_in = not then_live

    def claims(self, head: Head) -> bool:
        if is_listing(head.method, head.path):
            return head.host in self._listings.models
        if (head.host, head.target.partition("?")[0]) in self._paths:
            return True
        # A mail service may have a `/v1/messages` too, and must not be written to.
        may_be_a_model = not self._has_services or is_model_provider(head.host)
        return may_be_a_model and (is_model_request(head.method, head.target) or _is_model_socket(head))

    def request(self, flow: Flow) -> Response | None:
        if _is_model_socket(flow.head):
            flow.is_own_answer, flow.fields["source"] = True, "cassette"
            return _NO_SOCKET
        if self._is_live:
            return None
        played = self._play(_question(flow))
        if isinstance(played, Mismatch) and not self.stands_in:
            self._is_live = True
            if not self._has_faulted():
                flow.fields["notice"] = f"{played.where} The real model answered from there on."
            return None
        flow.is_own_answer, flow.fields["source"] = True, "cassette"
        if isinstance(played, Mismatch):
            flow.note_gap("cassette_mismatch", played.where)
            # SDKs do not retry a 400.
            raise Refusal(400, "cassette_mismatch", f"{played.where} {played.how}")
        if played.lost:
            flow.fields["notice"] = (
                f"The agent was given {MASK} where the recorded answer had a secret, "
                "since no request or variable of this run holds it."
            )
        flow.is_streamed = True
        flow.ending = "upstream_closed" if played.answer.cut else "whole"
        return Response(
            played.answer.status, {"content-type": played.answer.content_type}, played.answer.body
        )

    def _play(self, asked: Question | None) -> Played | Mismatch:
        if asked is None:
            return Mismatch("A model request is too large to match.", "")
        if is_listing(asked.method, asked.path):
            return Played(self._listings.answer(asked))
        return self._player.play(asked)
