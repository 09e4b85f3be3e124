# Builds the application `shop` of the Cargo project that is the context:
#   docker build --build-arg APP=shop -t shop:1 .
FROM rust:1.94-bookworm AS build
ARG APP=shop
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin "$APP" && cp "target/release/$APP" /app

# SQLite, the zone data and the TLS code are in the binary, which needs only the C library.
FROM debian:bookworm-slim
COPY --from=build /app /usr/local/bin/app
USER 65532:65532
# In this form the application is process 1, and gets SIGTERM itself.
ENTRYPOINT ["/usr/local/bin/app"]
CMD ["worker", "run"]
