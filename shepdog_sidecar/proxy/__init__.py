"""The sidecar's proxy, and the only package that imports mitmproxy.

mitmproxy is slow to import, so only `accept` and the modules behind it do. `gateway` loads those while
the agent starts.
"""
