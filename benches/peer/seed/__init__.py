"""Gives a new agent a past, by writing its files as the service would have. They are all of format 1."""

from .life import PHRASE, TURNS, age

__all__ = ["PHRASE", "TURNS", "age"]
