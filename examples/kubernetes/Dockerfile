# From the repository's root: docker build -f examples/kubernetes/Dockerfile -t syncform .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --features cluster

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/syncform /usr/local/bin/
USER 65532:65532
WORKDIR /project
ENTRYPOINT ["syncform"]
