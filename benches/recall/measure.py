"""Measures how often a search has the right answer among its first five hits.

LoCoMo (Maharana et al.) has long conversations, and its authors labelled each question's evidence.
paraphrases.json has notes, each with a question in other words, and unrelated talk. It and sample.json are
model-written and model-labelled. Do not tune on paraphrases.json.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from service import NO_PASSES, running  # type: ignore[import-not-found]

TOP = 5
HERE = Path(__file__).parent
# How many were right, and how many there were.
Score = tuple[int, int]


@contextmanager
def new_agent(model: Path | None) -> Iterator[Any]:
    with running(NO_PASSES) as service:
        if model:
            service.run("model", "install", "--for", "recall", str(model))
        yield service


def add_talk(service: Any, messages: list[dict[str, str]]) -> None:
    file = service.home / "talk.jsonl"
    file.write_text("\n".join(map(json.dumps, messages)))
    service.run("conversation", "import", str(file))


def top(service: Any, question: str, field: str) -> set[str]:
    return {hit[field] for hit in service.run("search", "--limit", str(TOP), "--", question)}


def locomo(file: Path, model: Path | None) -> Score:
    data = json.loads(file.read_text())
    messages, texts = [], {}
    for session in (key for key in data if re.fullmatch(r"session_\d+", key)):
        time = datetime.strptime(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        for turn in data[session]:
            role = "user" if turn["speaker"] == data["speaker_a"] else "assistant"
            messages.append({"role": role, "name": turn["speaker"], "content": turn["text"], "time": time})
            texts[turn["dia_id"]] = turn["text"]
    found = []
    with new_agent(model) as service:
        add_talk(service, messages)
        service.run("index", timeout=None)
        for question in data["qa"]:
            if labels := re.findall(r"D\d+:\d+", " ".join(question["evidence"])):
                hits = top(service, question["question"], "text")
                found.append(any(texts.get(label) in hits for label in labels))
    return sum(found), len(found)


def recalled(service: Any, message: str) -> set[str]:
    """What comes along with a message in a new conversation, which is deleted so that no later one recalls it."""
    events = service.attempt("ask", "--json", "--new", "--", message).stdout
    conversation = json.loads(events.splitlines()[-1])["conversation"]
    entries = service.run("conversation", "show", conversation)
    (file,) = service.home.glob(f".souveraine/server/agents/*/conversations/{conversation}.jsonl")
    file.unlink()
    service.run("index")
    return {quote["from"] for entry in entries if entry["type"] == "recalled" for quote in entry["quotes"]}


def paraphrases(data: Any, model: Path | None) -> dict[str, Score]:
    notes, unrelated = data["notes"], data["unrelated"]
    with new_agent(model) as service:
        for note in notes:
            service.attempt("memory", "write", note["path"], stdin=note["text"]).check_returncode()
        roles = ["user", "assistant"]
        add_talk(service, [{"role": roles[index % 2], "content": text} for index, text in enumerate(data["talk"])])
        service.run("index", timeout=None)
        found = sum(note["path"] in top(service, note["question"], "source") for note in notes)
        unasked = sum(note["path"] in recalled(service, note["question"]) for note in notes)
        quiet = sum(not recalled(service, message) for message in unrelated)
    return {
        "Other words, by search": (found, len(notes)),
        "Other words, recalled unasked": (unasked, len(notes)),
        "Unrelated messages that recall nothing": (quiet, len(unrelated)),
    }


def report(label: str, score: Score) -> None:
    print(f"  {label:40} {score[0]:4} of {score[1]:4}: {score[0] / score[1]:.1%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an embedding model, as a GGUF file")
    parser.add_argument("--locomo", type=Path, help="a folder of LoCoMo's conversations")
    parser.add_argument("--tiny", action="store_true", help="only show that it works")
    options = parser.parse_args()
    files = [HERE / "sample.json"] if options.tiny else sorted(options.locomo.glob("*.json")) if options.locomo else []
    if options.locomo and not files:
        sys.exit(f"{options.locomo} holds no conversation")
    data = json.loads((HERE / "paraphrases.json").read_text())
    for label, model in [("By words", None), ("By words and meaning", options.model.resolve())]:
        print(label)
        scores = [locomo(file, model) for file in files]
        for file, score in zip(files, scores, strict=True):
            report(f"LoCoMo, {file.name}", score)
        if len(scores) > 1:
            report("LoCoMo, all", (sum(found for found, _ in scores), sum(asked for _, asked in scores)))
        if options.tiny and scores[0][0] < scores[0][1]:
            sys.exit("some of the sample's evidence was not found")
        part = {key: items[:2] for key, items in data.items()} if options.tiny else data
        for name, score in paraphrases(part, model).items():
            report(name, score)


if __name__ == "__main__":
    main()
