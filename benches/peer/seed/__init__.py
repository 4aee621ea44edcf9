"""Gives a new agent a past, by writing its files as the service would have. They are all of format 1."""

from .life import PHRASE, TURNS, age
from .piles import finished_todos, long_conversation

__all__ = ["PHRASE", "TURNS", "age", "finished_todos", "long_conversation"]
