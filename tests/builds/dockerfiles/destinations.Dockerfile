FROM git.test:5000/box:1
WORKDIR /app
COPY a.txt renamed
COPY a.txt /tmp
COPY a.txt b.txt ./
COPY ["with space.txt", "é.txt", "/new/deep folder/"]
COPY src src
COPY empty /empty
COPY src/ ../merged
COPY data/ ../merged/
