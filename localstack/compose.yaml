# Servers for trying bucketload by hand where Docker is at hand. The tests use localstack/test instead.
#
#   docker compose -f localstack/compose.yaml up -d                        S3 on 8333, with any key
#   docker compose -f localstack/compose.yaml --profile localstack up -d   also S3 and SQS on 4566
name: bucketload

services:
  s3:
    image: chrislusf/seaweedfs:4.48
    command: server -dir=/data -s3
    ports: ["127.0.0.1:8333:8333"]

  # postgresql://demo:demo@127.0.0.1:5432/demo
  postgres:
    image: postgres:17.6
    environment: { POSTGRES_USER: demo, POSTGRES_PASSWORD: demo, POSTGRES_DB: demo }
    ports: ["127.0.0.1:5432:5432"]

  # mysql://demo:demo@127.0.0.1:3306/demo
  mysql:
    image: mysql:8.4.6
    environment: { MYSQL_RANDOM_ROOT_PASSWORD: "yes", MYSQL_USER: demo, MYSQL_PASSWORD: demo, MYSQL_DATABASE: demo }
    ports: ["127.0.0.1:3306:3306"]

  # mysql://demo:demo@127.0.0.1:3307/demo
  mariadb:
    image: mariadb:11.4.8
    environment: { MARIADB_RANDOM_ROOT_PASSWORD: "yes", MARIADB_USER: demo, MARIADB_PASSWORD: demo, MARIADB_DATABASE: demo }
    ports: ["127.0.0.1:3307:3306"]

  # 4.14.0 is the last release that starts without an account's token.
  localstack:
    image: localstack/localstack:4.14.0
    profiles: [localstack]
    environment: { SERVICES: "s3,sqs,sns" }
    ports: ["127.0.0.1:4566:4566"]
