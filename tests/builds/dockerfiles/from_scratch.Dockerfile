FROM git.test:5000/service:1 AS whole

FROM scratch
COPY --from=whole / /
ENV PATH=/bin
RUN echo alive >/alive
