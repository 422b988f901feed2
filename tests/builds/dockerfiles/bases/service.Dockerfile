FROM git.test:5000/box:1
RUN mkdir /srv && echo own >/srv/own && chown -R app:staff /srv
SHELL ["/bin/env", "VIA=image", "/bin/sh", "-c"]
USER app
WORKDIR /srv
EXPOSE 9000
ENTRYPOINT ["/bin/echo"]
CMD ["--help"]
