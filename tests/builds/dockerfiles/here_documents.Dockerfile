FROM git.test:5000/box:1
ARG WHO=world
RUN <<END
# A comment, and an empty line.

echo "hello $WHO" >/script
END
RUN cat >/one <<A && cat >/two <<-'B'
$WHO
A
	$WHO
	B
COPY <<END /expanded
$WHO
END
COPY --chmod=755 <<'first' <<'second' /bin/
$WHO
first
two
second
