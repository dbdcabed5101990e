import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shepdog_sidecar.cli.options import SigningKey, with_policy_options


@with_policy_options()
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
    head_every: Annotated[
        float, Option(metavar="SECONDS", min=0.1, help="How often to print the head.")
    ] = 60,
    signing_key: SigningKey = None,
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
    from shepdog_sidecar.runtime.plan import read_upstream_ca
    from shepdog_sidecar.settings import PolicySettings

    tokens = read_callers(callers) if callers else None
    host, port = listening_address(listen, tokens)
    lists = (options[name] or [] for name in ("allow", "deny", "passthrough", "secret", "add_host"))
    policy = PolicySettings(options["egress"], *lists)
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
        upstream_ca=read_upstream_ca(options["upstream_ca"]),
        ca_folder=ca_dir or state / "shepdog-sidecar",
        sign=signer(read_key(signing_key), str(signing_key)) if signing_key else None,
        head_every=head_every,
    )
    serve(service)
