FROM git.test:5000/box:1
COPY --chown=app:staff src /owned/src
COPY --chown=77 a.txt /owned/
COPY --chown=77:88 --chmod=640 src/lib /owned/lib
USER app
COPY a.txt /still-roots
