"""The policy as functions. No socket is opened, so any address may be named."""

import pytest

from shepdog_sidecar.errors import UsageError
from shepdog_sidecar.policy.egress import Policy, Target
from shepdog_sidecar.policy.names import normal_host, normal_path
from shepdog_sidecar.policy.rules import Rule
from shepdog_sidecar.proxy.authority import UpstreamTrust
from shepdog_sidecar.proxy.dial import Dialer
from shepdog_sidecar.settings import PolicySettings

NAME = Target("api.example", 443, "GET", "/")
PUBLIC = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
PRIVATE = [
    *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "100.64.0.1", "198.18.0.1"),
    *("224.0.0.1", "255.255.255.255", "::1", "::", "fd12::1", "fec0::1", "ff02::1"),
    *("::ffff:10.0.0.1", "::ffff:7f00:1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::"),
]
METADATA = [
    *("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192"),
    *("fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fe80::1%eth0"),
    *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::"),
]


def policy(egress="open", **lists):
    return Policy(PolicySettings(egress, **lists))


def target(request):
    method, _, rest = request.rpartition(" ")
    authority, slash, path = rest.partition("/")
    host, _, port = authority.rpartition(":")
    return Target(normal_host(host), int(port), method or None, slash + path if method else None)


@pytest.mark.parametrize("address", PUBLIC)
def test_a_public_address_passes_unless_it_is_this_machines(address):
    assert policy().check_address(NAME, address) is None
    assert policy().check_address(NAME, address, is_own=True).reason == "private"


@pytest.mark.parametrize("address", PRIVATE)
def test_a_name_that_is_rebound_to_a_private_address_needs_an_allow(address):
    assert policy().check(NAME) is None
    assert policy().check_address(NAME, address).remedy == "Add --allow api.example:443 to let it through."
    assert policy(passthrough=["api.example"]).check_address(NAME, address)
    assert policy(allow=["api.example:80", "POST api.example"]).check_address(NAME, address)
    for rule in ("api.example", address):
        assert policy(allow=[rule]).check_address(NAME, address) is None


@pytest.mark.parametrize("address", METADATA)
def test_only_its_own_address_opens_a_metadata_service(address):
    assert "metadata" in policy(allow=["api.example", "*", "169.254.*"]).check_address(NAME, address).rule
    assert policy(allow=[address.partition("%")[0]]).check_address(NAME, address) is None


@pytest.mark.parametrize("address", ["93.184.216.34", "::ffff:93.184.216.34"])
def test_a_denied_address_is_denied_under_any_name(address):
    assert policy(allow=["*"], deny=["93.184.*"]).check_address(NAME, address).rule == "--deny 93.184.*"


@pytest.mark.parametrize(
    ("rule", "passes", "refused"),
    [
        (
            "api.example",
            ["GET API.Example.:1/x", "api.example:25"],
            ["GET xapi.example:1/", "api.example.evil:1"],
        ),
        ("*.example", ["a.b.example:1"], ["example:1", "evilexample:1", "[::1%.example]:1"]),
        ("api.example:443", ["api.example:443"], ["api.example:80"]),
        ("10.*", ["10.1.2.3:1", "[::ffff:10.1.2.3]:1"], ["10.evil.example:1", "110.1.2.3:1"]),
        ("[2001:DB8:0::1]:80", ["[2001:db8::1]:80"], ["[2001:db8::2]:80"]),
        ("bücher.example", ["xn--bcher-kva.example:1", "BÜCHER.example:1"], ["bucher.example:1"]),
        ("get a", ["GET a:1/x"], ["POST a:1/x", "a:1"]),
        (
            "a/v1/*",
            ["GET a:1/v1", "PUT a:1/v1/x/y", "GET a:1//v1/./x"],
            ["GET a:1/v10", "GET a:1/V1/x", "a:1"],
        ),
        ("a/v1/*", [], [f"GET a:1/v1/{up}x" for up in ("../", "%2e%2e/", "..%2f", "..\\", "..;/", ".%2E/")]),
        ("a/v1/*", [], ["GET a:1/x/..%2fv1/y", "GET a:1/x/..;/v1/y"]),
        ("a/[x]", ["GET a:1/[x]"], ["GET a:1/x"]),
    ],
)
def test_what_an_allow_rule_covers(rule, passes, refused):
    listed = policy("listed", allow=[rule])
    assert [each for each in passes + refused if listed.check(target(each))] == refused


@pytest.mark.parametrize(
    "path",
    [
        "/admin",
        "/admin/",
        "/ADMIN/x",
        "//admin/x",
        "/%61dmin/x",
        "/x/../admin/x",
        "/admin;a=b/x",
        "/admin\\x",
    ],
)
def test_a_deny_rule_wins_under_any_spelling_of_the_path(path):
    guarded = policy(allow=["a"], deny=["DELETE a/Admin/*"])
    assert guarded.check(target(f"DELETE a:1{path}")).rule == "--deny DELETE a/Admin/*"
    assert guarded.check(target(f"GET a:1{path}")) is None


def test_a_deny_rule_with_a_path_refuses_what_cannot_be_read():
    assert policy(deny=["a/admin"], passthrough=["a"]).check(target("a:443")).reason == "rule"


def test_a_path_cannot_climb_above_the_root():
    assert [normal_path(each) for each in ("", "/../..", "//a//b/../c/")] == ["/", "/", "/a/c"]


def test_a_rule_of_many_stars_does_not_backtrack_without_end():
    assert not Rule.parse("a/" + "*a" * 30 + "b").matches("GET", "a", 1, "/" + "a" * 100_000)


@pytest.mark.parametrize(
    ("lists", "remedy"),
    [
        ({"allow": ["https://a.example"]}, "scheme"),
        ({"allow": ["a.example/x?y=1"]}, "query"),
        ({"allow": ["10.0.0.0/8"]}, "star"),
        ({"allow": ["a.example:70000"]}, "65535"),
        ({"allow": ["a.example,b.example"]}, "Write"),
        ({"deny": [""]}, "Write"),
        ({"deny": ["a..example"]}, "Write"),
        ({"passthrough": ["a.example/x"]}, "only host"),
        ({"add_hosts": ["a.example:b.example"]}, "api.test:127.0.0.1"),
    ],
)
def test_a_bad_rule_is_refused_with_a_remedy(lists, remedy):
    with pytest.raises(UsageError) as refusal:
        policy(**lists)
    assert remedy in refusal.value.remedy


def test_an_error_in_the_policy_refuses():
    dialer = Dialer(policy(deny=["other.example"]), UpstreamTrust(""))
    assert dialer.check(NAME) is None
    # No request can have such a host, so the policy's own code raises.
    assert dialer.check(Target(None, 443)).reason == "policy_error"
