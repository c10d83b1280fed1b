# Reprieve and the libraries that it links, with no shell. Built by itself, this compiles from
# source. scripts/image instead supplies `rootfs` from a local build, and so pulls nothing.
ARG BUILDER=debian:12-slim
ARG MICROMAMBA=mambaorg/micromamba:2

FROM ${MICROMAMBA} AS micromamba

FROM ${BUILDER} AS build
# It fetches cpp-httplib's header from conda-forge.
COPY --from=micromamba /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .
RUN scripts/build -DREPRIEVE_HTTPLIB=conda-forge && scripts/image --rootfs /rootfs

FROM scratch AS rootfs
COPY --from=build /rootfs /

FROM scratch
COPY --from=rootfs / /
LABEL org.opencontainers.image.title=reprieve
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/bin/reprieve"]
CMD ["serve", "--listen=:8443", "--metrics-listen=:8080"]
