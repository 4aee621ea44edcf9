"""Puts everyday requests to a model through Souveraine, and scores each by its observed effect.

Each request goes to a new agent in the same state, at temperature 0. The prompt holds the time, so two runs can
still differ.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from cases import CASES, Case
from checks import Event, Turn
from children import llama_server, started
from held_out import HELD_OUT
from world import Model, World, fresh_world

LOCAL_WINDOW = 8192


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("program", type=Path, help="the souveraine binary")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--gguf", type=Path, help="a model to serve with the llama-server on PATH")
    source.add_argument("--url", help="an OpenAI-compatible server, such as http://127.0.0.1:8080/v1")
    add("--model", help="the model's name on that server")
    add("--key", help="its key, as '${ENV:NAME}' or '${FILE:/absolute/path}'")
    add("--window", type=int, help=f"the context window (default: the server's, or {LOCAL_WINDOW} for a GGUF)")
    add("--bandwidth", default="auto", choices=["auto", "high", "medium", "low", "minimal"])
    add("--tool-calls", default="auto", choices=["auto", "native", "constrained"])
    add("--held-out", action="store_true", help="use the requests that are not for tuning")
    add("--max-tokens", type=int, default=2048, help="for one reply, with its reasoning (default: %(default)s)")
    add("--rounds", type=int, default=4, help="of tool calls in one turn (default: %(default)s)")
    add("--only", nargs="+", default=[], metavar="NAME", help="these cases or groups, such as dock or todo-add")
    add("--quick", action="store_true", help="end a turn once its effect is seen, and so miss what it would spoil")
    add("--output", type=Path, default=Path("target/eval"), help="the folder for failures (default: %(default)s)")
    options = parser.parse_args()
    options.cases = HELD_OUT if options.held_out else CASES
    if options.url and not options.model:
        parser.error("--url needs --model")
    if unknown := set(options.only) - {name for case in options.cases for name in (case.name, case.group)}:
        names = ", ".join(case.name for case in options.cases)
        parser.error(f"there is no {', '.join(sorted(unknown))}; the cases are {names}")
    for file in filter(None, (options.program, options.gguf)):
        if not file.is_file():
            parser.error(f"there is no file {file}")
    return options


def serve(options: argparse.Namespace, stack: ExitStack) -> Model:
    url, name, window = options.url, options.model, options.window
    if options.gguf:
        name, window = options.gguf.stem, window or LOCAL_WINDOW
        url = stack.enter_context(llama_server(options.gguf, window, options.output / "llama-server.log"))
    return Model(
        url, name, options.key, window, options.bandwidth, options.tool_calls, options.max_tokens, options.rounds
    )


def put(case: Case, world: World, is_quick: bool) -> Turn:
    before, began = world.observe(), datetime.now(UTC)
    events: list[Event] = []

    def so_far() -> Turn:
        return Turn(before, world.observe(), began, datetime.now(UTC), events)

    command = [str(world.program), "--json", "ask", "--new", case.request]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with started(*command, env=world.variables, cwd=world.workspace, **pipes) as ask:
        for line in ask.stdout or ():
            events.append(json.loads(line))
            may_end = is_quick and case.check.part and events[-1]["type"] == "tool_result"
            if may_end and not case.check.fault(turn := so_far()):
                return turn
    return so_far()


def transcript(turn: Turn) -> str:
    def show(event: Event) -> str:
        match event["type"]:
            case "text":
                return str(event["text"])
            case "tool_call":
                return f"\ncall: {event['name']} {json.dumps(event['arguments'], ensure_ascii=False)}\n"
            case "tool_result":
                return f"{'error' if event['is_error'] else 'result'}: {event['output']}\n"
            case "finished":
                return f"\nend: {event['outcome']} {event['detail']}\n"
        return ""

    return "".join(map(show, turn.events))


def judge(case: Case, turn: Turn, output: Path) -> bool:
    fault, file = case.check.fault(turn), output / f"{case.name}.txt"
    file.unlink(missing_ok=True)
    if fault:
        file.write_text(f"request: {case.request}\nfault: {fault}\n{transcript(turn)}")
    seconds = (turn.ended - turn.began).total_seconds()
    calls = ", ".join(event["name"] for event in turn.of_type("tool_call")) or "no call"
    failures = [event["detail"] for event in turn.of_type("finished") if event["outcome"] == "failed"]
    notes = "; ".join(filter(None, [calls, fault, *failures]))
    print(f"{'FAIL' if fault else 'pass'}  {case.name:<19}{seconds:4.0f} s  {notes}", flush=True)
    return not fault


def summarise(passed: dict[Case, bool]) -> None:
    def score(group: str) -> str:
        marks = [mark for case, mark in passed.items() if case.group == group]
        return f"{group} {sum(marks)}/{len(marks)}"

    print("\n" + ", ".join(map(score, dict.fromkeys(case.group for case in passed))))
    print(f"Score: {sum(passed.values())} of {len(passed)} ({sum(passed.values()) / len(passed):.0%})")


def main() -> None:
    options = parse_options()
    # As an exception, so that the children are stopped too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    options.output.mkdir(parents=True, exist_ok=True)
    chosen = [case for case in options.cases if not options.only or {case.name, case.group} & set(options.only)]
    passed: dict[Case, bool] = {}
    with ExitStack() as stack:
        model = serve(options, stack)
        home = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "home"
        print(f"{model.name}: bandwidth {model.bandwidth}, {model.rounds} rounds, {model.max_tokens} tokens a reply")
        for case in chosen:
            with fresh_world(options.program.resolve(), home, model) as world:
                passed[case] = judge(case, put(case, world, options.quick), options.output)
    summarise(passed)
    if not all(passed.values()):
        print(f"The calls and results of each failure are in {options.output}.")


if __name__ == "__main__":
    main()
