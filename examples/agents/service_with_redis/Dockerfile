FROM python:3.13-slim
RUN pip install --no-cache-dir fastapi uvicorn redis httpx
WORKDIR /app
COPY app.py .
USER nobody
CMD ["python", "-m", "uvicorn", "app:app", "--host", "0.0.0.0", "--port", "8000"]
