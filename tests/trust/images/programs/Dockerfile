# Debian's Chromium, in both its forms, and psql.
ARG BASE
FROM ${BASE}
COPY host/ /host/
RUN . /host/settings.sh && apt-get update \
 && apt-get install -y --no-install-recommends \
      -o Dpkg::Options::=--force-unsafe-io -o 'Dpkg::Options::=--path-exclude=/usr/share/doc/*' \
      chromium chromium-headless-shell postgresql-client \
 && rm -rf /host /var/lib/apt/lists/* /var/cache/apt/*
