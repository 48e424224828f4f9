# Copy .env.example to .env and fill it in, then run `docker compose up --detach`.
name: inkseek

x-inkseek: &inkseek
  build: .
  env_file:
    - path: .env
      required: false
  environment:
    # The password goes apart from the URL, so that it may hold any character.
    INKSEEK_DATABASE_URL: postgresql://inkseek@postgres:5432/inkseek
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Choose one in .env. See .env.example.}
    INKSEEK_ENGINE: ${INKSEEK_ENGINE:-faiss}
    INKSEEK_LOG_FORMAT: ${INKSEEK_LOG_FORMAT:-json}
    INKSEEK_ROOTS: /pictures
  volumes:
    - data:/data
    - models:/models
    - type: bind
      source: ${PICTURES:-./pictures}
      target: /pictures
      read_only: true
      bind:
        create_host_path: true
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *inkseek
    command: [serve, /pictures, --host, 0.0.0.0, --no-jobs]
    ports:
      - 127.0.0.1:${API_PORT:-8000}:8000

  worker:
    <<: *inkseek
    command: [worker]
    healthcheck:
      disable: true # the image's check asks the HTTP port, and a worker has none

  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: inkseek
      POSTGRES_DB: inkseek
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that first sets the database up listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, inkseek]
      interval: 5s
      retries: 24
    shm_size: 1gb # a parallel index build needs more than Docker's 64 MB
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
  models:
  postgres:
