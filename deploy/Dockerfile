# In an unpacked archive:  docker build -f deploy/Dockerfile --build-arg ORIGIN=archive -t faro:0.1.0 .
# In the repository:       docker build -f deploy/Dockerfile -t faro:0.1.0 .
# Both need BuildKit, which skips the stage that is not used.

ARG ORIGIN=source

FROM scratch AS archive
COPY faro /out/bin/
COPY licenses /out/share/licenses/faro/

FROM rust:1.95-bookworm AS source
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY tests/cluster tests/cluster
RUN cargo build --release --locked -p faro-cli && install -D target/release/faro /out/bin/faro
COPY LICENSE /out/share/licenses/faro/faro.txt

FROM ${ORIGIN} AS files

FROM debian:bookworm-slim
RUN groupadd --gid 10001 faro \
    && useradd --uid 10001 --gid faro --no-create-home --shell /usr/sbin/nologin faro \
    && install -d -o faro -g faro -m 0700 /data
COPY --from=files /out/ /usr/local/
USER 10001:10001
# A worker starts on these addresses only when it is also given FARO_CREDENTIALS, or FARO_INSECURE=true.
ENV FARO_LISTEN=0.0.0.0:7700 FARO_HTTP=0.0.0.0:7780 FARO_DIR=/data/faro
VOLUME /data
EXPOSE 7700 7780
ENTRYPOINT ["faro"]
CMD ["worker"]
