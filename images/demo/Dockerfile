# The demo agent: an ordinary image that knows nothing of the pen. It borrows the sidecar's Python.
ARG BASE

FROM ${BASE} AS packages
COPY host/ /host/
COPY requirements.txt /tmp/
RUN . /host/settings.sh && python -m pip install --no-cache-dir --no-deps --target /agent -r /tmp/requirements.txt

FROM ${BASE}
COPY --from=packages /agent /agent
COPY agent.py /agent/
ENV PYTHONPATH=/agent
USER 65534:65534
ENTRYPOINT ["python", "/agent/agent.py"]
