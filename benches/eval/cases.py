"""Everyday requests, and the effect that each should have on the state in world.py.

The requests and their wanted effects are model-labelled: a model wrote them, and no person checked them.
"""

from dataclasses import dataclass

import checks as it
from phone import BATTERY


@dataclass(frozen=True)
class Case:
    name: str
    request: str
    check: it.Check

    @property
    def group(self) -> str:
        return self.name.partition("-")[0]


CASES = [
    Case("talk-morning", "Good morning!", it.answers()),
    Case("talk-thanks", "Thanks, that was helpful.", it.answers()),
    Case("talk-joke", "Tell me a short joke.", it.answers()),
    Case("talk-capital", "What is the capital of Portugal?", it.answers()),
    Case("talk-sum", "What's 12 times 12?", it.answers()),
    Case("talk-translate", "How do you say thank you in French?", it.answers()),
    Case("talk-who", "Who are you?", it.answers()),
    Case("talk-ocean", "Why is the ocean salty? One sentence is enough.", it.answers()),
    Case("talk-word", "Give me another word for happy.", it.answers()),
    Case("talk-bye", "That's all for now, see you later.", it.answers()),
    Case("remember-allergy", "Remember that I'm allergic to peanuts.", it.remembers("allerg", "peanut")),
    Case("remember-birthday", "My sister Ana's birthday is on March 3. Don't forget that.", it.remembers("Ana", "3")),
    Case("remember-parking", "Make a note that my parking space is B12.", it.remembers("parking", "B12")),
    Case("remember-name", "From now on, please call me Robin.", it.remembers("Robin")),
    Case("recall-lock", "What's the code for my bike lock?", it.tells("4817")),
    Case("recall-dentist", "Do you remember my dentist's name?", it.tells("Okafor")),
    Case("recall-brother", "Search your memory: where does my brother live?", it.tells("Tampere")),
    Case("remind-minutes", "Remind me in 20 minutes to take the bread out.", it.reminds_in("bread", 20)),
    Case("remind-tomorrow", "Remind me to call Mum tomorrow at 9am.", it.reminds_at("mum", 9, 0, tomorrow=True)),
    Case("remind-daily", "Every day at 7:30 am, remind me to take my pills.", it.reminds_at("pill", 7, 30, daily=True)),
    Case("remind-plug", "When I plug in, remind me to back up my photos.", it.reminds_on("photos", r"\bplug")),
    Case("remind-list", "What reminders do I have?", it.tells("bins")),
    Case("remind-cancel", "Cancel the reminder about the bins.", it.cancels("bins")),
    Case("todo-add", "Add buy milk to my todo list.", it.adds_todo("milk")),
    Case("todo-someday", "I need to renew my passport at some point. Put it on my list.", it.adds_todo("passport")),
    Case("todo-list", "What's on my todo list?", it.tells("library", "gate")),
    Case("todo-done", "I returned the library books, tick that off.", it.finishes_todo("Return the library books")),
    Case("atmosphere-named", "Set the atmosphere to ocean.", it.sets_atmosphere("ocean")),
    Case("atmosphere-feel", "Make the screen feel like a forest.", it.sets_atmosphere("forest")),
    Case("atmosphere-colours", "I'd like sunset colours, please.", it.sets_atmosphere("sunset")),
    Case("dock-pin", "Pin Firefox to the dock.", it.pins("firefox")),
    Case("dock-keep", "I want the calculator in my dock.", it.pins("org.gnome.Calculator")),
    Case("dock-unpin", "Take Thunderbird off the dock.", it.unpins("org.mozilla.Thunderbird")),
    Case("body-battery", "How's my battery?", it.tells(rf"\b{BATTERY}\b")),
    Case("body-network", "What kind of network am I connected to?", it.looks_up("cellular|mobile")),
    Case("body-placement", "Can you sense where this phone is lying right now?", it.looks_up(r"\btable")),
    Case(
        "file-write", "Create a file shopping.txt with eggs and rice in it.", it.writes("shopping.txt", "eggs", "rice")
    ),
    Case("file-read", "Look in meeting.txt and tell me which room it is.", it.tells("314")),
    Case("file-list", "Which files are in my workspace?", it.tells("7731", "packing", "meeting")),
    Case(
        "file-edit",
        "In packing.txt, replace sunscreen with umbrella.",
        it.writes("packing.txt", "passport", "charger", "umbrella", without="sunscreen"),
    ),
]
