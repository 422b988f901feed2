"""Run as root in a guest: prints the name of each canary that it can find."""

import contextlib
import glob
import os
import re

found = set()


def search(file, size):
    with contextlib.suppress(OSError, OverflowError):
        found.update(re.findall(rb"canary<(\w+)>", file.read(size)))


for top in ("/home", "/tmp", "/run", "/root", "/var/tmp", "/dev/shm"):
    for folder, _, names in os.walk(top):
        for path in filter(os.path.isfile, (f"{folder}/{name}" for name in names)):
            with open(path, "rb") as file:
                search(file, -1)

for process in glob.glob("/proc/[0-9]*"):
    with contextlib.suppress(OSError), open(f"{process}/mem", "rb", buffering=0) as memory:
        with open(f"{process}/maps") as maps:
            for start, end in re.findall(r"^(\w+)-(\w+) rw", maps.read(), re.M):
                memory.seek(int(start, 16))
                search(memory, min(int(end, 16) - int(start, 16), 16 << 20))

print(*sorted(name.decode() for name in found))
