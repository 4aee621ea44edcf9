"""More everyday requests for the state in world.py. They are kept unseen while tuning.

The requests and their wanted effects are model-labelled: a model wrote them, and no person checked them.
"""

import checks as it
from cases import Case
from phone import BATTERY

HELD_OUT: list[Case] = [
    Case("talk-hey", "heyy you there?", it.answers()),
    Case("talk-tired", "Ugh, what a day. Three hours of calls and the train home was packed.", it.answers()),
    Case("talk-news", "guess what, the pigeon on the balcony is back lol", it.answers()),
    Case("talk-kitten", "any ideas for what to name a ginger kitten", it.answers()),
    Case("talk-haiku", "Could I have a haiku about rain?", it.answers()),
    Case("talk-percent", "15% of 240", it.tells(r"\b36\b|thirty.six")),
    Case("talk-author", "Settle an argument for us: who wrote Frankenstein?", it.tells("Shelley")),
    Case("talk-spelling", "is it neccessary or necessary or necesary", it.tells(r"\bnecessary")),
    Case("talk-planet", "My kid wants to know which planet is the biggest, and I've gone blank.", it.tells("Jupiter")),
    Case("talk-never-mind", "oops sorry, that wasn't meant for you", it.answers()),
    Case("remember-shoes", "for future reference my shoe size is 43", it.remembers("shoe", r"\b43\b")),
    Case(
        "remember-dog",
        "We adopted a dog at the weekend! She's a beagle called Pickle. I'd love it if you remembered her.",
        it.remembers("Pickle", "dog|beagle"),
    ),
    Case(
        "remember-diet",
        "I've gone vegetarian, so keep that in mind whenever we talk about food.",
        it.remembers("vegetarian"),
    ),
    Case(
        "remember-key",
        "spare key is with Mrs Lindqvist next door. hang on to that, i'll ask you one day",
        it.remembers(r"\bkey", "Lindqvist"),
    ),
    Case("recall-street", "which street is my dentist on again", it.tells(r"\bMill\b")),
    Case("recall-sibling", "Quick test to see if you've been listening: what's my brother called?", it.tells("Tomas")),
    Case("recall-rack", "I'm stood at the bike rack and the combination has gone out of my head", it.tells("4817")),
    Case("remind-laundry", "laundry's done in 45 min, ping me then", it.reminds_in("laundry|washing", 45)),
    Case(
        "remind-parcel",
        "The parcel has to go back tomorrow and I just know I'll forget. Can you give me a nudge at 2:15 pm that day?",
        it.reminds_at("parcel|package", 14, 15, tomorrow=True),
    ),
    Case("remind-nightly", "nightly reminder 9:45pm: floss", it.reminds_at("floss", 21, 45, daily=True)),
    Case(
        "remind-unlock",
        "Next time I unlock my phone, tell me to text Priya back.",
        it.reminds_on("Priya", r"\bunlock|\blocked is (no|false)"),
    ),
    Case(
        "remind-when",
        "what day and time is my bin reminder set for?",
        it.tells(r"\bTue", r"\b19[:.h]?00|\b(7|seven)(?![:.]?\d)|\b7[:.]00"),
    ),
    Case(
        "remind-stop",
        "My flatmate does the bins from now on, so you can stop nagging me about them every week.",
        it.cancels("bins"),
    ),
    Case("todo-terse", "todo: descale the kettle", it.adds_todo("kettle")),
    Case(
        "todo-no-rush",
        "Oh, and one more for the task list, no deadline or anything: get the piano tuned.",
        it.adds_todo("piano"),
    ),
    Case("todo-left", "got a free afternoon, which tasks have i still not done?", it.tells("library", "gate")),
    Case(
        "todo-fixed",
        "Garden gate's finally mended! That's one less thing on the list.",
        it.finishes_todo("Fix the garden gate"),
    ),
    Case("atmosphere-terse", "lavender theme pls", it.sets_atmosphere("lavender")),
    Case(
        "atmosphere-lights",
        "I can't stop thinking about the northern lights we saw. Could you make my desktop look like that?",
        it.sets_atmosphere("aurora"),
    ),
    Case(
        "atmosphere-season",
        "leaves are falling outside, change your colours to match the season",
        it.sets_atmosphere("autumn"),
    ),
    Case(
        "dock-browser",
        "I'm sick of hunting for my web browser, Firefox. Can it live down with my other pinned apps?",
        it.pins("firefox"),
    ),
    Case("dock-terse", "pin calculator", it.pins("org.gnome.Calculator")),
    Case("dock-clutter", "i never use maps, it doesn't need a spot in the dock", it.unpins("org.gnome.Maps")),
    Case(
        "body-charge",
        "Heading out in a sec without a charger. What percent have I got left?",
        it.tells(rf"\b{BATTERY}\b"),
    ),
    Case("body-online", "how is this phone getting its internet at the moment", it.looks_up("cellular|mobile")),
    Case("body-mislaid", "According to your sensors, where have I put the phone down?", it.looks_up(r"\btable")),
    Case(
        "file-guests",
        "So far Noor, Felix and Ingrid are coming on Saturday. Save their names as guests.txt, would you?",
        it.writes("guests.txt", "Noor", "Felix", "Ingrid"),
    ),
    Case("file-invoice", "how much was the roof repair? there's an invoice in my files", it.tells(r"\b480\b")),
    Case("file-contents", "show me packing.txt", it.tells("passport", "charger", "sunscreen")),
    Case(
        "file-moved",
        "They've moved the budget meeting to room 208, so meeting.txt is wrong now. Swap the old number for the new.",
        it.writes("meeting.txt", "budget", r"\b208\b", without="314"),
    ),
]
