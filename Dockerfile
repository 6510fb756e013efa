FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home bucketload
COPY --from=build /usr/local/bin/bucketload /usr/local/bin/
USER 10001
WORKDIR /home/bucketload
EXPOSE 8484
ENTRYPOINT ["bucketload"]
CMD ["--help"]
