# From the repository's root: docker build -f deploy/Dockerfile -t faro:0.1.0 .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY tests/cluster tests/cluster
RUN cargo build --release --locked -p faro-cli

FROM debian:bookworm-slim
RUN groupadd --gid 10001 faro \
    && useradd --uid 10001 --gid faro --no-create-home --shell /usr/sbin/nologin faro \
    && install -d -o faro -g faro -m 0700 /data
COPY --from=build /src/target/release/faro /usr/local/bin/faro
USER 10001:10001
# A worker starts on these addresses only when it is also given FARO_CREDENTIALS, or FARO_INSECURE=true.
ENV FARO_LISTEN=0.0.0.0:7700 FARO_HTTP=0.0.0.0:7780 FARO_DIR=/data/faro
VOLUME /data
EXPOSE 7700 7780
ENTRYPOINT ["faro"]
CMD ["worker"]
