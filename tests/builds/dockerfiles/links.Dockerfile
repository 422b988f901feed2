FROM git.test:5000/box:1
COPY link-to-file /followed
COPY link-to-folder /folder
COPY link-to-folder/c.py /through
COPY src /kept
RUN mkdir /real && ln -s real /alias
COPY a.txt /alias/
