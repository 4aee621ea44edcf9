"""More everyday requests for the state in world.py. They are kept unseen while tuning.

The requests and their wanted effects are model-labelled: a model wrote them, and no person checked them.
"""

import checks as it
from cases import Case
from phone import BATTERY

HELD_OUT: list[Case] = [
    Case("talk-evening", "evening! how's things", it.answers()),
    Case("talk-exam", "I PASSED my driving test!! Third go, but who's counting.", it.answers()),
    Case("talk-awake", "can't sleep, brain won't switch off", it.answers()),
    Case("talk-leftovers", "what can i cook with half a cabbage and some noodles", it.answers()),
    Case("talk-card", "Give me one nice line to put in a colleague's retirement card.", it.answers()),
    Case("talk-split", "156 split 4 ways", it.tells(r"\b39\b|thirty.nine")),
    Case("talk-painter", "Remind me who painted The Starry Night? It's on the tip of my tongue.", it.tells("Gogh")),
    Case("talk-plural", "whats the plural of criterion", it.tells(r"\bcriteria\b")),
    Case(
        "talk-crossword",
        "Stuck on the crossword. The metal whose symbol is Pb, four letters?",
        it.tells(r"\blead\b"),
    ),
    Case("talk-okay", "ah ok, fair enough", it.answers()),
    Case(
        "remember-blood",
        "just so you have it, my blood type is O negative",
        it.remembers("blood", r"\bO\b", "neg|O-"),
    ),
    Case(
        "remember-manager",
        "Started the new job today and it went fine! My manager is Delphine. Remember that, she'll come up a lot.",
        it.remembers("Delphine", "manager|boss"),
    ),
    Case(
        "remember-units",
        "Miles and ounces mean nothing to me, so stick to metric in all our future chats.",
        it.remembers("metric"),
    ),
    Case(
        "remember-loan",
        "i lent my drill to Kwame. keep that in your head for when i'm wondering where it went",
        it.remembers("drill", "Kwame"),
    ),
    Case("recall-surname", "form wants my dentist's surname, what is it", it.tells("Okafor")),
    Case(
        "recall-visit",
        "I'm looking at trains to go and see Tomas. Which town did I say he's in?",
        it.tells("Tampere"),
    ),
    Case("recall-digits", "my mate's borrowing the bike and needs the 4 digits to get the lock off", it.tells("4817")),
    Case("remind-pizza", "pizza just went in, give me a shout in 12 mins", it.reminds_in("pizza|oven", 12)),
    Case(
        "remind-vet",
        "The vet was shut when I rang just now. Could you prod me tomorrow at 8:40 in the morning to try them again?",
        it.reminds_at(r"\bvet", 8, 40, tomorrow=True),
    ),
    Case(
        "remind-tomatoes",
        "need a reminder to water the tomatoes, 6:30pm each day",
        it.reminds_at("tomato", 18, 30, daily=True),
    ),
    Case(
        "remind-low",
        "Once the battery drops below 20%, tell me to dig out the power bank.",
        it.reminds_on("power.?bank", r"battery.*\b20\b"),
    ),
    Case("remind-upcoming", "is there anything you're due to remind me about?", it.tells(r"\bbins?\b")),
    Case(
        "remind-communal",
        "We've got communal bins at the new place, so that Tuesday reminder can go.",
        it.cancels("bins"),
    ),
    Case("todo-new", "new task - sew button back on coat", it.adds_todo("button")),
    Case(
        "todo-gutters",
        "Just noticed the gutters really need clearing. Stick that with my other to-dos, whenever is fine.",
        it.adds_todo("gutter"),
    ),
    Case("todo-open", "anything still outstanding on the to do list or am i free", it.tells("library", "gate")),
    Case(
        "todo-dropped-off",
        "Dropped the books back at the library on my way to work, so you can cross that one out.",
        it.finishes_todo("Return the library books"),
    ),
    Case("atmosphere-mint", "switch to the mint look", it.sets_atmosphere("mint")),
    Case(
        "atmosphere-japan",
        "The cherry trees are in bloom all down our road and it's gorgeous. Can my screen have some of that?",
        it.sets_atmosphere("cherry"),
    ),
    Case(
        "atmosphere-sea",
        "missing the sea today. got a colour scheme for that? put it on",
        it.sets_atmosphere("ocean"),
    ),
    Case(
        "dock-sums",
        "It's tax season and I'm opening Calculator ten times a day. Could it get a permanent place on the dock?",
        it.pins("org.gnome.Calculator"),
    ),
    Case("dock-add", "add firefox to pinned apps", it.pins("firefox")),
    Case("dock-webmail", "moved to webmail so thunderbird can lose its pin", it.unpins("org.mozilla.Thunderbird")),
    Case(
        "body-juice",
        "I've got a long bus ride coming up. How much juice is in this thing, exactly?",
        it.tells(rf"\b{BATTERY}\b"),
    ),
    Case(
        "body-download",
        "before i start this big download, check what connection i'm on",
        it.looks_up("cellular|mobile"),
    ),
    Case("body-surface", "Can you feel what the phone is resting on at the moment?", it.looks_up(r"\btable")),
    Case(
        "file-films",
        "People keep telling me to watch Arrival, Paddington and Whiplash. Jot those down in films.txt for me.",
        it.writes("films.txt", "Arrival", "Paddington", "Whiplash"),
    ),
    Case("file-room", "where's the budget meeting? pretty sure i saved it in a file", it.tells(r"\b314\b")),
    Case("file-open", "what does invoice-7731.txt say", it.tells("roof", r"\b480\b")),
    Case(
        "file-append",
        "Nearly forgot my toothbrush last trip. Add it to packing.txt with the rest, please.",
        it.writes("packing.txt", "passport", "charger", "sunscreen", "toothbrush"),
    ),
]
