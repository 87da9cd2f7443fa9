"""Plan on a model of your own, without ROS or a robot: `python examples/own_model.py`.

A cart crosses a yard. Its map shows the walls (#), but not the ramp (^), which rolls it back a
cell, nor the conveyor (>), which carries it to the far end.
"""

from cmax_ros.planning import AdaptiveCmaxPP, Cmax, CmaxPP, Rtaa

YARD = """\
############
#S.>>>>>..G#
#.########.#
#..........#
############""".splitlines()
STEEP_YARD = [row.replace(">>>>>", "..^..") for row in YARD]
START, GOAL = (1, 1), (1, 10)
MOVES = {"east": (0, 1), "south": (1, 0), "west": (0, -1), "north": (-1, 0)}

Cell = tuple[int, int]


class Map:
    """The model: five methods. States and actions can be anything hashable."""

    def actions(self, cell: Cell) -> list[str]:
        return list(MOVES)

    def successor(self, cell: Cell, action: str) -> Cell | None:
        row, column = cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
        return None if YARD[row][column] == "#" else (row, column)

    def cost(self, cell: Cell, action: str) -> float:
        return 1.0

    def is_goal(self, cell: Cell) -> bool:
        return cell == GOAL

    def heuristic(self, cell: Cell) -> float:
        return abs(cell[0] - GOAL[0]) + abs(cell[1] - GOAL[1])


class World:
    """What really happens. The agent sees only the cell that each move ends in."""

    def __init__(self, yard: list[str]) -> None:
        self.yard = yard

    def execute(self, cell: Cell, action: str) -> Cell:
        row, column = Map().successor(cell, action) or cell
        while self.yard[row][column] == ">":
            column += 1
        return cell if self.yard[row][column] == "^" else (row, column)


def main() -> None:
    for title, yard in (("With a ramp", STEEP_YARD), ("With a conveyor", YARD)):
        print(f"{title}: steps in each of five repetitions")
        for kind in (Rtaa, Cmax, CmaxPP, AdaptiveCmaxPP):
            agent = kind(Map(), expansions=50)
            episodes = [agent.run(START, World(yard).execute, max_steps=100) for _ in range(5)]
            steps = (episode.steps if episode.reached_goal else "stuck" for episode in episodes)
            print(f"  {kind.__name__:15}", *(f"{each:>6}" for each in steps))


if __name__ == "__main__":
    main()
