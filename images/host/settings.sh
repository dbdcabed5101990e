# Read by each build step that downloads. Put any of these files beside this one to have it used:
#   ca-bundle.pem   the roots to trust, as behind a company proxy
#   pip.conf        a package index of your own
#   apt.conf        apt's settings, such as a proxy
export DEBIAN_FRONTEND=noninteractive PIP_DISABLE_PIP_VERSION_CHECK=1 APT_CONFIG=/host/all-apt.conf
: > "$APT_CONFIG"
if [ -f /host/apt.conf ]; then cat /host/apt.conf >> "$APT_CONFIG"; fi
if [ -f /host/pip.conf ]; then export PIP_CONFIG_FILE=/host/pip.conf; fi
if [ -f /host/ca-bundle.pem ]; then
    export PIP_CERT=/host/ca-bundle.pem
    echo 'Acquire::https::CaInfo "/host/ca-bundle.pem";' >> "$APT_CONFIG"
fi
