"""A stand-in dock, which keeps its pins in a JSON file. usage: dock.py FILE state|pin APP|unpin APP"""

import json
import sys
from pathlib import Path


def main(file: str, verb: str, app: str = "") -> None:
    pins: list[str] = json.loads(Path(file).read_text())
    if verb == "state":
        print(json.dumps({"pinnedApps": pins}))
        return
    others = [pin for pin in pins if pin != app]
    Path(file).write_text(json.dumps([*others, app] if verb == "pin" else others))


if __name__ == "__main__":
    main(*sys.argv[1:])
