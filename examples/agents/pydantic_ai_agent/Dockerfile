FROM python:3.13-slim
RUN pip install --no-cache-dir "pydantic-ai-slim[openai]~=2.82" httpx2
COPY agent.py /app/
ENV PYDANTIC_AI_NO_VERSION_CHECK=1
USER nobody
CMD ["python", "/app/agent.py"]
