from datetime import date, datetime, time, timedelta

BUSY = {
    "ana": [("09:00", "10:30"), ("13:00", "14:00")],
    "raj": [("09:30", "11:00"), ("15:15", "16:45")],
    "lee": [("12:00", "13:30")],
}


def next_workday(day: date) -> date:
    day += timedelta(days=1)
    while day.isoweekday() > 5:
        day += timedelta(days=1)
    return day


def at(day: date, clock: str) -> datetime:
    return datetime.combine(day, time.fromisoformat(clock))


day = next_workday(date(2025, 2, 28))
taken = sorted((at(day, a), at(day, b)) for spans in BUSY.values() for a, b in spans)
free_from = at(day, "08:30")
print(day.strftime("%A, %d %B %Y"), "is in week", day.isocalendar().week)
for begin, finish in [*taken, (at(day, "18:00"), at(day, "18:00"))]:
    gap = begin - free_from
    if gap >= timedelta(minutes=45):
        print(f"{free_from:%H:%M} to {begin:%H:%M}: {gap.total_seconds() / 60:.0f} minutes")
    free_from = max(free_from, finish)
