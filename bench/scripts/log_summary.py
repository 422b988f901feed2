import re
from collections import Counter

LOG = """\
10.0.0.1 - [12/Mar/2024:10:01:07] "GET /index.html" 200 5120
10.0.0.2 - [12/Mar/2024:10:01:09] "POST /api/login" 401 88
10.0.0.2 - [12/Mar/2024:10:01:15] "POST /api/login" 200 412
10.0.0.3 - [12/Mar/2024:10:02:44] "GET /img/logo.png" 404 0
this line is damaged
10.0.0.1 - [12/Mar/2024:11:17:03] "GET /api/items?page=2" 500 31
10.0.0.1 - [12/Mar/2024:11:17:04] "GET /api/items?page=2" 200 20480
"""
LINE = re.compile(r'(\S+) - \[[^:]+:(\d\d):[^\]]+\] "(\w+) ([^"?]+)[^"]*" (\d{3}) (\d+)')

statuses: Counter[str] = Counter()
traffic: Counter[str] = Counter()
for number, line in enumerate(LOG.splitlines(), 1):
    found = LINE.fullmatch(line)
    if not found:
        print(f"line {number}: cannot read {line!r}")
        continue
    client, hour, method, path, status, size = found.groups()
    statuses[status[0] + "xx"] += 1
    traffic[client] += int(size)
    if int(status) >= 400:
        print(f"{hour}h {method} {path} failed with {status}")

print(dict(sorted(statuses.items())))
for client, size in traffic.most_common():
    print(f"{client:<12}{size / 1024:7.1f} KiB")
