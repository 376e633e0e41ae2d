"""The program `place_node`."""

from vislocal_ros.nodes.program import program


def main() -> None:
    with program() as stopping:
        from vislocal_ros.nodes.lifecycle import serve
        from vislocal_ros.nodes.place import PlaceWork

        serve("place_node", PlaceWork, stopping)


if __name__ == "__main__":
    main()
