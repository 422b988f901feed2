# It stands in for the images of NATS, Redis and SeaweedFS, and for that of a pod's first process.
FROM localhost/bulkhead
USER 0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server busybox \
    && ln -s /usr/lib/bulkhead/nats-server /usr/local/bin/ \
    && ln -s /bin/busybox /usr/local/bin/wget \
    && ln -s /bin/busybox /usr/local/bin/nc
COPY --from=weed weed /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["sh", "-c", "trap exit TERM; sleep infinity & wait"]
