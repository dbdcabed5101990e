# One image with three commands: pen, sidecar and evaluator.
#
# host/ may hold a company's ca-bundle.pem, pip.conf and apt.conf. Only the first stages see them:
# the last one starts from nothing, so they are in no layer of the image.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS system
COPY host/ /host/
RUN . /host/settings.sh && apt-get update \
 && apt-get install -y --no-install-recommends python3 iptables iproute2 ca-certificates

FROM system AS tools
RUN . /host/settings.sh && apt-get install -y --no-install-recommends python3-venv gcc libc6-dev
COPY requirements.txt /tmp/
RUN . /host/settings.sh && python3 -m venv /opt/shepdog \
 && /opt/shepdog/bin/pip install --no-cache-dir --no-deps -r /tmp/requirements.txt
COPY shepdog_sidecar/pen/launcher.c /tmp/
RUN mkdir -p /.shepdog/bin && gcc -Os -static -s -o /.shepdog/bin/launcher /tmp/launcher.c
COPY shepdog_sidecar/pen/nss_roots.c /tmp/
RUN gcc -Os -s -shared -fPIC -nostdlib -ffreestanding -fno-stack-protector -o /opt/nss_roots.so /tmp/nss_roots.c

FROM system AS encoder
ARG ENCODER_URL=
COPY fetch_encoder.py /tmp/
COPY encoder/ /opt/encoder/
RUN if [ -f /host/ca-bundle.pem ]; then export SSL_CERT_FILE=/host/ca-bundle.pem; fi \
 && python3 /tmp/fetch_encoder.py /opt/encoder $ENCODER_URL && chmod -R a+rX /opt/encoder

FROM system AS trimmed
RUN rm -rf /host /var/lib/apt/lists/* /var/cache/apt/* /var/log/* /usr/share/doc /usr/share/locale \
      /etc/apt/sources.list /etc/apt/apt.conf.d/99mmdebstrap

FROM scratch AS runtime
COPY --from=trimmed / /
COPY --from=tools /opt/shepdog /opt/shepdog
# Docker copies this folder into the empty volume that the agent mounts.
COPY --from=tools /.shepdog /.shepdog
ENV PATH=/opt/shepdog/bin:/usr/sbin:/usr/bin PYTHONPATH=/opt/app PYTHONUNBUFFERED=1 LANG=C.UTF-8

FROM runtime
COPY --from=tools /opt/nss_roots.so /opt/
COPY --from=encoder /opt/encoder /opt/encoder
ENV SHEPDOG_ENCODER=/opt/encoder OPENBLAS_NUM_THREADS=1
COPY iptables/ /opt/app/iptables/
COPY shepdog_sidecar/ /opt/app/shepdog_sidecar/
# The containers' roots are read-only, so bytecode that is not made here is made at every start.
RUN chmod -R a+rX /opt/app && python -m compileall -q /opt/app
ENTRYPOINT ["python", "-m", "shepdog_sidecar.roles"]
