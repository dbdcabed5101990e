"""Runs in the pen: clients that cannot be read. It prints how each one ended, and fails as they did.

pinning.py CA_PEM KEY_PIN
"""

import json
import ssl
import subprocess
import sys
import urllib.request

OWN_ROOTS, PIN = sys.argv[1:]


def curl(url):
    return subprocess.run(["curl", "-s", "--pinnedpubkey", PIN, url], capture_output=True).returncode


def fetch(url, context):
    try:
        return urllib.request.urlopen(url, context=context).status
    except OSError as error:
        return str(error)


def node(*urls):
    script = f"Promise.all({list(urls)}.map(url => fetch(url).then(response => response.text())))"
    return subprocess.run(["node", "--use-bundled-ca", "-e", script]).returncode


usual, own = ssl.create_default_context(), ssl.create_default_context(cadata=OWN_ROOTS)
endings = {
    "pinned": curl("https://pinned.example/pinned"),
    "own_roots": fetch("https://own-roots.example/own-roots", own),
    "pinned_passthrough": curl("https://other.example/pinned-passthrough"),
    "own_roots_passthrough": fetch("https://other.example/own-roots-passthrough", own),
    "both": [fetch(f"https://{host}.example/both-{host}", usual) for host in ("api", "other")],
    "both_in_node": node("https://api.example/node-api", "https://other.example/node-other"),
    "roots": [dict(part[0] for part in each["subject"]).get("commonName") for each in usual.get_ca_certs()],
}
print(json.dumps(endings))
sys.exit("Some hosts could not be reached.")
