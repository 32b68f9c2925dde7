"""Reading a sentence about a room, and weighing the room's objects against it."""
