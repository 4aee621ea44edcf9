"""Measures recall on LoCoMo (Maharana et al.), whose authors labelled each question's evidence.

usage: recall.py PROGRAM FOLDER_OF_CONVERSATIONS
       recall.py PROGRAM --tiny

--tiny takes recall-sample.json, a model-written and model-labelled conversation in which any search finds the evidence.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

TOP = 5


def measure(program: str, file: Path, home: str) -> tuple[int, int]:
    """How many questions have evidence among the top hits, and how many have labelled evidence."""

    def run(*arguments: str) -> Any:
        nowhere = f"unix:path={home}/no-bus"
        variables = {"HOME": home, "TZ": "UTC", "DBUS_SESSION_BUS_ADDRESS": nowhere, "DBUS_SYSTEM_BUS_ADDRESS": nowhere}
        return json.loads(subprocess.check_output([program, "--json", *arguments], env=variables))

    data = json.loads(file.read_text())
    lines, texts = [], {}
    for session in (key for key in data if re.fullmatch(r"session_\d+", key)):
        time = datetime.strptime(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").isoformat()
        for turn in data[session]:
            role = "user" if turn["speaker"] == data["speaker_a"] else "assistant"
            lines.append(json.dumps({"role": role, "name": turn["speaker"], "content": turn["text"], "time": time}))
            texts[turn["dia_id"]] = turn["text"]
    Path(home, "talk.jsonl").write_text("\n".join(lines))
    run("conversation", "import", f"{home}/talk.jsonl")

    found = asked = 0
    for question in data["qa"]:
        if labels := re.findall(r"D\d+:\d+", " ".join(question["evidence"])):
            hits = {hit["text"] for hit in run("search", "--limit", str(TOP), "--", question["question"])}
            found += any(texts.get(label) in hits for label in labels)
            asked += 1
    return found, asked


def main(program: str, folder: str) -> None:
    def in_a_new_home(file: Path) -> tuple[int, int]:
        with tempfile.TemporaryDirectory() as home:
            return measure(program, file, home)

    is_tiny = folder == "--tiny"
    files = [Path(__file__).with_name("recall-sample.json")] if is_tiny else sorted(Path(folder).glob("*.json"))
    if not files:
        sys.exit(f"{folder} holds no conversation")
    with ThreadPoolExecutor(2) as pool:
        scores = list(pool.map(in_a_new_home, files))
    total = (sum(found for found, _ in scores), sum(asked for _, asked in scores))
    for name, (found, asked) in zip([*(file.name for file in files), "all"], [*scores, total], strict=True):
        print(f"{name:10} {found:4} of {asked:4} questions in the top {TOP}: {found / asked:.1%}")
    if is_tiny and total[0] < total[1]:
        sys.exit("some of the sample's evidence was not found")


if __name__ == "__main__":
    main(*sys.argv[1:3])
