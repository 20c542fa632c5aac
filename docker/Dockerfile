# From the repository's root: docker build -f docker/Dockerfile -t geminga .
# With Java and the functions worker: add --target functions
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /source
COPY dev .
RUN ./dev dependencies
COPY . .
# If the base is for another processor than this, the files are cross-compiled.
ARG TARGETARCH
RUN ./dev image-files "${TARGETARCH:-$(uname -m)}" /image

FROM ${BASE} AS build-worker
WORKDIR /source
COPY dev .
COPY worker worker
RUN ./dev worker
COPY cmake cmake
COPY packaging packaging
COPY docker docker
ARG TARGETARCH
RUN ./dev worker-image-files "${TARGETARCH:-$(uname -m)}" /image

FROM scratch AS broker
COPY --from=build /image /
# The first label lets Spring Boot's compose support take this image for Pulsar's.
LABEL org.springframework.boot.service-connection=apachepulsar/pulsar \
      org.opencontainers.image.title=Geminga \
      org.opencontainers.image.licenses=Apache-2.0
ENV GEMINGA_CONTAINER=1 PULSAR_HOME=/pulsar PATH=/pulsar/bin:/usr/local/bin:/usr/bin
WORKDIR /pulsar
# Pulsar's user and group, so that its volumes stay writable.
USER 10000:0
VOLUME /pulsar/data
EXPOSE 6650 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=5s CMD ["/pulsar/bin/healthcheck"]
# Pulsar's image has no entry point either: its users pass whole commands.
CMD ["/pulsar/bin/pulsar", "standalone"]

FROM broker AS functions
COPY --from=build-worker /image /
EXPOSE 6750
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["/pulsar/bin/healthcheck"]

# The last stage is the default.
FROM broker
