# Many HTTPS clients as their packages install them. One layer, since committing is the slow part.
ARG BASE
FROM ${BASE}
COPY host/ /host/
RUN . /host/settings.sh && mkdir -p /usr/share/man/man1 && apt-get update \
 && apt-get install -y --no-install-recommends \
      -o Dpkg::Options::=--force-unsafe-io -o 'Dpkg::Options::=--path-exclude=/usr/share/doc/*' \
      ca-certificates curl wget git nodejs ruby default-jre-headless python3-venv \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --no-compile --upgrade pip \
      requests==2.34.2 httpx==0.29.0 aiohttp==3.14.5 boto3==1.45.8 deno==2.9.8 uv==0.13.15 \
 && rm -rf /host /var/lib/apt/lists/* /var/cache/apt/*
ENV PATH=/opt/venv/bin:/usr/sbin:/usr/bin
