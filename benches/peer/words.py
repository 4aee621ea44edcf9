"""Made-up text whose words are as unevenly common as a real language's, since that decides what a search costs."""

import itertools
import random

COMMON = (
    "the to and a of I you it in that is for on was with my we have this be at what not but so about when did how do"
)
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
RARER_WORDS = 30_000


def vocabulary() -> list[str]:
    chance = random.Random("vocabulary")
    made = ("".join(chance.choices(SYLLABLES, k=chance.randint(2, 4))) for _ in range(RARER_WORDS))
    return list(dict.fromkeys([*COMMON.split(), *made]))


WORDS = vocabulary()
# Zipf's law.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Words:
    def __init__(self, seed: str) -> None:
        self.chance = random.Random(seed)

    def some(self, fewest: int, most: int) -> str:
        return " ".join(self.chance.choices(WORDS, cum_weights=WEIGHTS, k=self.chance.randint(fewest, most)))

    def question(self) -> str:
        return f"What about {self.some(4, 8)}?"

    def memory_file(self) -> str:
        lines = "".join(f"- {self.some(8, 20)}.\n" for _ in range(self.chance.randint(3, 15)))
        return f"---\ndescription: {self.some(5, 10)}\n---\n{lines}"
