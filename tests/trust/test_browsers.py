"""Real Chromium reads HTTPS through the sidecar with no flag about certificates."""

import pytest

from shepdog_sidecar.pen import trust
from tests.conftest import RUNTIMES
from tests.support.programs import installed, run_program

MOCK = """
version: 1
name: page
task: Open the page.
services:
  shop.example:
    routes:
      - {route: GET /page, json: {served: over TLS}}
done: {route: GET shop.example/page}
"""
OPEN = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom https://shop.example/page"


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.programs
def test_chromium_opens_a_mock_as_any_user_with_any_home(request, runtime, tmp_path):
    (tmp_path / "page.yaml").write_text(MOCK)
    if runtime == "local":
        browsers, who = [installed("chromium")], []
    else:
        browsers, who = ["chromium", "chromium-headless-shell"], ["--user", "4321", "--read-only"]
    script = "; ".join(
        f"env -i PATH=/usr/bin HOME=$(mktemp -d) {each} {OPEN} 2>/dev/null" for each in browsers
    )
    run = run_program(request, runtime, tmp_path, ["--scenario", "page.yaml", *who], ["sh", "-c", script])
    assert run.stdout.count("over TLS") == len(browsers), run.stderr
    pages = [line["scheme"] for line in run.lines("http") if line["path"] == "/page"]
    assert pages == ["https"] * len(browsers)


def test_a_link_to_p11_kit_is_left_alone():
    found = "/usr/lib64/libnssckbi.so\0/usr/lib64/pkcs11/p11-kit-trust.so\0"
    found += "/opt/nss/libnssckbi.so\0/opt/lib/libnssckbi.so\0"
    assert trust.stores(found.encode()) == {"/opt/lib/libnssckbi.so": trust.NSS_STORE}
