# A trial on one machine: FANFARE_API_KEY=… MYSQL_PASSWORD=… docker compose -f deploy/compose.yaml up
# Use a key of 16 or more characters, and a password of letters and digits.
name: fanfare

x-fanfare: &fanfare
  image: fanfare
  # `migrate` builds it for all.
  pull_policy: never
  read_only: true
  environment:
    FANFARE_API_KEYS: ${FANFARE_API_KEY:?}:read,write,broadcast,moderate,admin
    # This server makes its own certificate, which no authority has signed.
    FANFARE_MYSQL_URL: mysql://fanfare:${MYSQL_PASSWORD:?}@mysql/fanfare?ssl-mode=required
    FANFARE_REDIS_URL: redis://redis
    FANFARE_KAFKA_BROKERS: kafka:9092
    FANFARE_COUNTER_URL: http://counter-service:8080
    FANFARE_COUNTER_KEY: ${FANFARE_API_KEY:?}

x-service: &service
  <<: *fanfare
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command: [--max-connections=1000, --innodb-buffer-pool-size=1G]
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: fanfare
      MYSQL_USER: fanfare
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?}
    volumes: [mysql:/var/lib/mysql]
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 2s
      retries: 60
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]
  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]

  migrate:
    <<: *fanfare
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    command: [fanfare, migrate]
    restart: on-failure
    depends_on:
      mysql: { condition: service_healthy }
      kafka: { condition: service_started }
  dm-api: { <<: *service, command: [dm-api], ports: ["127.0.0.1:8080:8080"] }
  broadcast-planner: { <<: *service, command: [broadcast-planner] }
  shard-writer: { <<: *service, command: [shard-writer] }
  counter-service: { <<: *service, command: [counter-service], ports: ["127.0.0.1:8081:8080"] }
  like-graph-service: { <<: *service, command: [like-graph-service], ports: ["127.0.0.1:8082:8080"] }

volumes:
  mysql:
  kafka:
