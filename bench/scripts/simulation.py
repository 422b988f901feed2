import heapq
import random


class Till:
    def __init__(self, name: str) -> None:
        self.name = name
        self.free_at = 0.0
        self.served = 0

    def __lt__(self, other: "Till") -> bool:
        return self.free_at < other.free_at


dice = random.Random(7)
tills = [Till(name) for name in "ABC"]
clock, waits = 0.0, []
for _ in range(100):
    clock += dice.expovariate(1.0)
    till = heapq.heappop(tills)
    waits.append(max(0.0, till.free_at - clock))
    till.free_at = clock + waits[-1] + dice.uniform(1, 4)
    till.served += 1
    heapq.heappush(tills, till)

waits.sort()
print(f"median wait {waits[50]:.2f}, longest {waits[-1]:.2f}")
for till in sorted(tills, key=lambda till: till.name):
    print(till.name, "#" * (till.served // 2), till.served)
