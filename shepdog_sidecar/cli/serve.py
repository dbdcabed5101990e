import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shepdog_sidecar.cli.options import with_options
from shepdog_sidecar.option import Number
from shepdog_sidecar.spec import OPTIONS, POLICY, RECORD, RunSpec

_HEAD_EVERY: Number[float] = Number(
    "How often to print the head.",
    "SECONDS",
    name="head_every",
    wanted="a number of seconds, from 0.1",
    accepts=lambda seconds: seconds >= 0.1,
    default=60.0,
    group=RECORD,
)


@with_options(
    [
        *(each for each in OPTIONS.values() if each.group == POLICY or each.name == "secret"),
        OPTIONS["signing_key"],
        _HEAD_EVERY,
    ]
)
def command(
    record: Annotated[
        Path, Option(metavar="FILE", envvar="PROXY_WIRE_RECORD", help="The chain to go on with.")
    ],
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="Loopback, unless --callers.")
    ] = "127.0.0.1:8080",
    callers: Annotated[Path | None, Option(metavar="FILE", help="A YAML or JSON map of name: token.")] = None,
    ca_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Where the CA is kept across restarts.")
    ] = None,
    **options: Any,
) -> None:
    """Be a recording forward proxy that callers share.

    Nothing makes a caller use it: only the pen, under `run`, is enforced.
    """
    import logging

    from shepdog_sidecar.policy.callers import listening_address, read_callers
    from shepdog_sidecar.policy.secrets import read_secrets
    from shepdog_sidecar.record.signing import read_key, signer
    from shepdog_sidecar.runtime.local import require_proxy
    from shepdog_sidecar.runtime.plan import policy_settings, read_upstream_ca
    from shepdog_sidecar.runtime.upstream_proxy import choose_proxy

    tokens = read_callers(callers) if callers else None
    host, port = listening_address(listen, tokens)
    head_every = options.pop("head_every") or _HEAD_EVERY.default
    spec = RunSpec(**options)
    spec.check_needs()
    policy, chosen = policy_settings(spec), choose_proxy(spec, os.environ)
    state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    require_proxy()
    from shepdog_sidecar.roles.serve import Service, serve

    logging.basicConfig(format="shepdog-sidecar: %(message)s")
    logging.getLogger("shepdog_sidecar").setLevel(logging.INFO)
    service = Service(
        record=record,
        host=host,
        port=port,
        policy=policy,
        secrets=read_secrets(policy.secrets, os.environ),
        tokens=tokens,
        upstream_ca=read_upstream_ca(spec.upstream_ca),
        proxy=chosen.proxy if chosen else None,
        ca_folder=ca_dir or state / "shepdog-sidecar",
        sign=signer(read_key(spec.signing_key), str(spec.signing_key)) if spec.signing_key else None,
        head_every=head_every,
    )
    serve(service)
