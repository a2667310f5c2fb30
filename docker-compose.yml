# Tidings with NATS and MySQL. It needs passwords in .env: docs/install.md has a command that writes them.
#
#   docker compose up --detach --wait                      # one NATS server, one Tidings
#   docker compose --profile cluster up --detach --wait    # or three NATS servers, and split roles
name: tidings

x-nats: &nats
  image: nats:2.15.4-alpine # Tidings needs 2.15.0 or newer
  restart: unless-stopped
  working_dir: / # nats.conf stores in data/nats
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 60s

x-nats-environment: &nats-environment
  # The server parses this value as configuration. The inner quotes allow a leading digit.
  TIDINGS_NATS_PASSWORD: '"${NATS_PASSWORD:?set it in .env}"'

x-nats-conf: &nats-conf ./nats.conf:/etc/nats/nats.conf:ro

x-nats-node: &nats-node
  <<: *nats
  profiles: [cluster]
  command: [nats-server, --config, /etc/nats/cluster.conf, --http_port, "8222"]
  configs: [{source: nats-cluster, target: /etc/nats/cluster.conf}]

x-tidings: &tidings
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s # lets in-flight deliveries finish

x-tidings-environment: &tidings-environment
  TIDINGS_SERVER_ADMIN_KEY: ${ADMIN_KEY:?set it in .env}
  TIDINGS_SERVER_VIEWER_KEY: ${VIEWER_KEY:-}
  TIDINGS_SECRET_KEY: ${SECRET_KEY:?set it in .env}
  TIDINGS_TIMEZONE: ${TIMEZONE:-UTC}
  TIDINGS_NATS_USER: tidings
  TIDINGS_NATS_PASSWORD: ${NATS_PASSWORD:?set it in .env}
  TIDINGS_DATABASE_HOST: mysql
  TIDINGS_DATABASE_USER: tidings
  TIDINGS_DATABASE_PASSWORD: ${DB_PASSWORD:?set it in .env}
  TIDINGS_DATABASE_DATABASE: tidings

x-tidings-role: &tidings-role
  <<: *tidings
  profiles: [cluster]
  environment:
    <<: *tidings-environment
    TIDINGS_NATS_URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    TIDINGS_NATS_REPLICAS: "3"

x-healthy: &healthy {condition: service_healthy}

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command: [--skip-log-bin] # with no replica, it would only keep a second copy of the message log
    environment:
      MYSQL_DATABASE: tidings
      MYSQL_USER: tidings
      MYSQL_PASSWORD: ${DB_PASSWORD:?set it in .env}
      MYSQL_ROOT_PASSWORD: ${DB_ROOT_PASSWORD:?set it in .env}
      MYSQL_ROOT_HOST: localhost
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      # Over TCP, which stays closed until the database has been created.
      test: [CMD, mysqladmin, --host=127.0.0.1, --silent, ping]
      interval: 5s
      start_period: 120s

  # The empty profile is active when --profile is not set.

  nats:
    <<: *nats
    profiles: ["", single]
    command: [nats-server, --config, /etc/nats/nats.conf, --http_port, "8222"]
    environment: *nats-environment
    volumes: [*nats-conf, "nats:/data"]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]

  tidings:
    <<: *tidings
    profiles: ["", single]
    environment:
      <<: *tidings-environment
      TIDINGS_NATS_URL: nats://nats:4222
    volumes: ["tidings:/data"]
    ports: ["${HTTP_BIND:-127.0.0.1}:${HTTP_PORT:-8080}:8080"]
    depends_on: {nats: *healthy, mysql: *healthy}

  # The cluster profile.

  nats-1:
    <<: *nats-node
    environment: {<<: *nats-environment, NODE: nats-1}
    volumes: [*nats-conf, "nats-1:/data"]

  nats-2:
    <<: *nats-node
    environment: {<<: *nats-environment, NODE: nats-2}
    volumes: [*nats-conf, "nats-2:/data"]

  nats-3:
    <<: *nats-node
    environment: {<<: *nats-environment, NODE: nats-3}
    volumes: [*nats-conf, "nats-3:/data"]

  admin:
    <<: *tidings-role
    command: [serve, --roles, "record,admin"]
    ports: ["127.0.0.1:${ADMIN_PORT:-8081}:8080"]
    depends_on: {nats-1: *healthy, nats-2: *healthy, nats-3: *healthy, mysql: *healthy}

  edge:
    <<: *tidings-role
    command: [serve, --roles, edge]
    ports: ["${HTTP_BIND:-127.0.0.1}:${HTTP_PORT:-8080}:8080"]
    depends_on: {admin: *healthy}

  pipeline:
    <<: *tidings-role
    command: [serve, --roles, "parse,match,render"]
    deploy: {replicas: 2}
    depends_on: {admin: *healthy}

  send:
    <<: *tidings-role
    command: [serve, --roles, send]
    deploy: {replicas: 2}
    depends_on: {admin: *healthy}

configs:
  nats-cluster:
    content: |
      include nats.conf
      server_name: $$NODE
      cluster {
        name: tidings
        listen: "0.0.0.0:6222"
        authorization {user: route, password: $$TIDINGS_NATS_PASSWORD}
        routes: [
          "nats://route:${NATS_PASSWORD}@nats-1:6222"
          "nats://route:${NATS_PASSWORD}@nats-2:6222"
          "nats://route:${NATS_PASSWORD}@nats-3:6222"
        ]
      }

volumes:
  mysql:
  nats:
  nats-1:
  nats-2:
  nats-3:
  tidings:
