"""Read obstacles from scenario files and from MoveIt's planning scenes."""
