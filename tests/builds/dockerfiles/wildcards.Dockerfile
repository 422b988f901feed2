FROM git.test:5000/box:1
COPY *.txt /texts/
COPY a.txt yarn.lock* /maybe/
COPY s?c/*/*.py /python/
COPY [ds]* /folders/
