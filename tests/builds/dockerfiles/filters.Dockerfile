FROM git.test:5000/box:1
COPY --exclude=**/*.sh --exclude=**/lib src /some
COPY --parents src/lib/*.py data/./deep/er /parents/
COPY --link a.txt /linked/
