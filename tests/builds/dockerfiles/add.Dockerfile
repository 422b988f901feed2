FROM git.test:5000/box:1
ARG FILES
ADD packed.tar.gz /gzip
ADD packed.tar.xz a.txt /mixed/
ADD packed.tar /plain/
ADD plain.gz /not-an-archive
ADD data /folder
COPY packed.tar /copied/
ADD $FILES/a.txt /downloaded/
ADD --chown=app:app --chmod=644 $FILES/packed.tar /named
ADD $FILES/code.git#v1:sub /cloned
