# Stands for the registry's python, redis and postgres images. One layer, since committing is the slow part.
ARG BASE
FROM ${BASE}
COPY host/ /host/
# Postgres recommends a JIT and needs all locales' sources. Leaving their files out halves the layer.
RUN . /host/settings.sh && mkdir -p /etc/postgresql-common \
 && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf && apt-get update \
 && apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
      -o Dpkg::Options::=--force-confold -o 'Dpkg::Options::=--path-exclude=/usr/share/doc/*' \
      -o 'Dpkg::Options::=--path-exclude=/usr/lib/*/libLLVM*' -o 'Dpkg::Options::=--path-exclude=/usr/lib/*/libz3*' \
      -o 'Dpkg::Options::=--path-exclude=/usr/lib/postgresql/*/lib/bitcode/*' \
      -o 'Dpkg::Options::=--path-exclude=/usr/share/locale/*' \
      ca-certificates redis-server postgresql python3-fastapi python3-uvicorn python3-redis python3-httpx \
      python-is-python3 \
 && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/postgres /usr/local/bin/ \
 && rm -rf /host /var/lib/apt/lists/* /var/cache/apt/*
