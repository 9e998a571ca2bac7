# Postern on PostgreSQL, behind Caddy for HTTPS. docs/deployment.md has the steps.
name: postern

services:
  postern:
    build: {context: .., dockerfile: packaging/Dockerfile}
    environment:
      POSTERN_STORE: postgres://postern@database/postern
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTERN_KEY: ${POSTERN_KEY:?set it in .env}
    volumes: ["home:/home/postern"]
    networks: [front, back]
    depends_on: {database: {condition: service_healthy}}
    stop_grace_period: 45s
    restart: unless-stopped

  database:
    image: postgres:17
    environment: {POSTGRES_USER: postern, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?set it in .env}"}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck: {test: [CMD, pg_isready, -h, localhost, -U, postern], interval: 2s, retries: 30}
    restart: unless-stopped

  proxy:
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${POSTERN_HOST:-localhost}", --to, "postern:7420"]
    ports: ["443:443"]
    volumes: ["proxy:/data"]
    networks: [front]
    restart: unless-stopped

networks:
  front: {}
  back: {internal: true}

volumes:
  home: {}
  database: {}
  proxy: {}
