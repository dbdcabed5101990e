FROM python:3.13-slim
RUN pip install --no-cache-dir openai httpx2 fastapi uvicorn fastapi-openai-compat "a2a-sdk[http-server]~=1.4"
WORKDIR /app
COPY *.py ./
USER nobody
CMD ["uvicorn", "chat_server:app", "--port", "8000"]
