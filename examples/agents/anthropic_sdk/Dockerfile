FROM python:3.13-slim
RUN pip install --no-cache-dir "anthropic~=2.25" httpx2
COPY agent.py /app/
USER nobody
CMD ["python", "/app/agent.py"]
