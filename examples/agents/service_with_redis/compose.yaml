services:
  agent:
    build: .
    ports: ["8000:8000"]
    environment:
      REDIS_URL: redis://redis:6379
      OPENAI_API_KEY: ${OPENAI_API_KEY:-none}
    depends_on:
      redis: {condition: service_healthy}

  redis:
    image: redis:8
    ports: ["6379:6379"]
    volumes: ["history:/data"]
    command: redis-server --appendonly yes
    healthcheck: {test: [CMD, redis-cli, ping], interval: 10s}

volumes:
  history: {}
