from collections import deque

MAZE = """\
##############
#S..#.....#..#
#.#.#.###.#.##
#.#...#...#..#
#.#####.####.#
#.......#...E#
#.#####...#..#
##############"""

cells = {(x, y): c for y, row in enumerate(MAZE.split()) for x, c in enumerate(row)}
start, end = (next(place for place, c in cells.items() if c == mark) for mark in "SE")
came_from = {start: start}
frontier = deque([start])
while frontier and end not in came_from:
    x, y = frontier.popleft()
    for step in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
        if cells[step] != "#" and step not in came_from:
            came_from[step] = (x, y)
            frontier.append(step)

place, length = came_from[end], 1
while place != start:
    cells[place] = "*"
    place, length = came_from[place], length + 1
for y in range(8):
    print("".join(cells[x, y] for x in range(14)))
print(length, "steps")
