import csv
import statistics
from collections import defaultdict

SALES = """\
region,product,units,price
north,"bolt, large",120,0.40
south,nut,300,0.15
north,washer,80,0.05
east,"bolt, large",45,0.42
south,washer,,0.05
east,nut,510,0.14
north,nut,220,0.16
"""

revenue = defaultdict(list)
skipped = 0
for row in csv.DictReader(SALES.splitlines()):
    try:
        revenue[row["region"]].append(int(row["units"]) * float(row["price"]))
    except ValueError:
        skipped += 1

print("region".ljust(8), "total".rjust(8), "mean".rjust(8), "spread".rjust(8))
print("-" * 35)
for region, amounts in sorted(revenue.items(), key=lambda item: -sum(item[1])):
    mean, spread = statistics.mean(amounts), statistics.pstdev(amounts)
    print(f"{region:8} {sum(amounts):8.2f} {mean:8.2f} {spread:8.2f}")
print(skipped, "row skipped")
