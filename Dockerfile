# One image for every role, with the guest kernel and the base template: docker build -t bulkhead .

FROM debian:12 AS package
WORKDIR /source
# The packages and the guest image come first, as they seldom change.
COPY tools/packages.sh tools/
RUN bash -ec 'say() { echo "$*"; }; source tools/packages.sh; install_packages build package console'
COPY templates/base_image.sh templates/
RUN templates/base_image.sh /root/.cache/bulkhead
COPY tools/go_program.sh tools/
RUN tools/go_program.sh /root/.cache/bulkhead nats-server && tools/go_program.sh /root/.cache/bulkhead runsc
COPY . .
RUN ./dev package && sha256sum build/bulkhead_*.deb >package.sha256

FROM debian:12-slim
# Buildah's cache does not look into a mount, and would keep an earlier package without this.
COPY --from=package /source/package.sha256 /usr/share/bulkhead/
# The chart's job that makes its Secrets needs curl. A node's AppArmor profile for /usr/bin/bwrap
# would take the jail's capabilities away, so that is run from another path. With runsc on the PATH,
# a worker without KVM takes gVisor.
RUN --mount=from=package,source=/source/build,target=/package \
    apt-get update \
    && apt-get install --yes --no-install-recommends /package/bulkhead_*.deb curl \
    && rm -rf /var/lib/apt/lists/* \
    && cp /usr/bin/bwrap /usr/local/bin/ \
    && ln -s /usr/lib/bulkhead/runsc /usr/local/bin/ \
    && useradd --uid 65532 --user-group --create-home --home-dir /var/lib/bulkhead bulkhead
USER 65532:65532
ENTRYPOINT ["bulkhead"]
