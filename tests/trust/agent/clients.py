"""Runs in the pen: each client fetches URL/MODE/CLIENT, as usual and then with an empty environment.

    clients.py URL

No client is told anything about certificates. The last line of output says how each one ended.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The only variables that an empty environment keeps, so that no client looks for another host.
STAY_HOME = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DENO_NO_UPDATE_CHECK": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    # With no PATH to find a Python on, uv would download one.
    "UV_PYTHON": "/opt/venv/bin/python",
    "UV_PYTHON_DOWNLOADS": "never",
}
FETCH = "fetch('URL').then(response => response.text())"


def python(script):
    return ["/opt/venv/bin/python", "-c", script]


CLIENTS = {
    "curl": ["/usr/bin/curl", "-sSf", "URL"],
    "curl-6": ["/usr/bin/curl", "-sSf", "-6", "URL"],
    "curl-http2": ["/usr/bin/curl", "-sSf", "--http2", "-w", "\nHTTP/%{http_version}", "URL"],
    "wget": ["/usr/bin/wget", "URL"],
    "git": ["/usr/bin/git", "clone", "URL", "clone"],
    "pip": ["/opt/venv/bin/pip", "download", "--index-url", "URL", "tiny"],
    "uv": ["/opt/venv/bin/uv", "pip", "install", "-n", "--target", ".", "--default-index", "URL", "tiny"],
    "urllib": python(
        "import ssl, urllib.request\n"
        "assert ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT\n"
        "urllib.request.urlopen('URL').read()"
    ),
    "requests": python("import requests; requests.get('URL').raise_for_status()"),
    "httpx": python("import httpx; httpx.get('URL', trust_env=False).raise_for_status()"),
    "aiohttp": python(
        "import aiohttp, asyncio\n"
        "async def main():\n"
        "    async with aiohttp.request('GET', 'URL', raise_for_status=True) as response:\n"
        "        await response.read()\n"
        "asyncio.run(main())"
    ),
    "boto3": python(
        "import boto3\n"
        "session = boto3.Session('made-up', 'made-up', region_name='us-east-1')\n"
        "session.client('s3', endpoint_url='URL').get_object(Bucket='bucket', Key='key')['Body'].read()"
    ),
    "node": ["/usr/bin/node", "-e", FETCH],
    "deno": ["/opt/venv/bin/deno", "eval", FETCH],
    "java": ["/usr/bin/java", str(Path(__file__).with_name("Fetch.java")), "URL"],
    "ruby": ["/usr/bin/ruby", "-rnet/http", "-e", "Net::HTTP.get_response(URI('URL')).value"],
}
MODES = {"usual": {**os.environ, **STAY_HOME}, "bare": STAY_HOME}


def attempt(key):
    mode, name = key.split("/")
    command = [word.replace("URL", f"{sys.argv[1]}/{key}") for word in CLIENTS[name]]
    done = subprocess.run(command, env=MODES[mode], cwd=tempfile.mkdtemp(), capture_output=True, text=True)
    return {"code": done.returncode, "stdout": done.stdout[-200:], "stderr": done.stderr[-1500:]}


if __name__ == "__main__":
    keys = [f"{mode}/{name}" for mode in MODES for name in CLIENTS]
    with ThreadPoolExecutor(3) as pool:
        print(json.dumps(dict(zip(keys, pool.map(attempt, keys), strict=True))))
