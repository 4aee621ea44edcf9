"""What chat front ends do through the official OpenAI client: they bring tools, and ask for titles and tags."""

import json
import os
import unittest

import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from service import NO_PASSES, REPLY, running

os.environ["NO_PROXY"] = "127.0.0.1"

WEATHER = {
    "name": "weather",
    "description": "Gives a town's weather.",
    "parameters": {"type": "object", "properties": {"town": {"type": "string"}}, "required": ["town"]},
}
TOOLS = [{"type": "function", "function": WEATHER}, {"type": "function", "function": {"name": "lamp_on"}}]
TWO_CALLS = 'CALL weather {"town": "Oslo"}\nCALL weather {"town": "Lima"}'
FACT = "The kiln fires on Fridays."
CHAT = "<chat_history>\nUSER: When does the kiln fire?\nASSISTANT: Soon.\n</chat_history>"
TASKS = {
    "title": f"### Task:\nGenerate a concise, 3-5 word title with an emoji for this chat.\n{CHAT}",
    "newer title": f"### Task:\nGenerate a concise title summarizing this chat.\n{CHAT}",
    "tags": f"### Task:\nGenerate 1-3 broad tags for this chat, as JSON.\n{CHAT}",
    "follow-ups": f"### Task:\nSuggest 3-5 relevant follow-up questions, as JSON.\n{CHAT}",
}
RETRIEVAL = (
    "### Task:\nRespond to the user query using the provided context.\n"
    '<context><source id="1">Glaze needs 1200 degrees.</source></context>\nHow hot must the kiln be?'
)


def user(text):
    return {"role": "user", "content": text}


def results(reply, *outputs):
    calls = zip(reply.message.tool_calls, outputs, strict=True)
    return [{"role": "tool", "tool_call_id": call.id, "content": output} for call, output in calls]


def calls_of(reply):
    return [(call.function.name, json.loads(call.function.arguments)) for call in reply.message.tool_calls or []]


class Case(unittest.TestCase):
    is_streamed = False

    def setUp(self):
        self.service = self.enterContext(running(NO_PASSES))
        self.token = self.service.token("chat-app", "chat,memory_read")
        self.service.run("memory", "append", "system/human", FACT)

    def send(self, messages, **options):
        """Returns the reply's only choice, which the client puts together if it is streamed."""
        with openai.OpenAI(base_url=f"{self.service.url()}/v1", api_key=self.token, max_retries=0) as client:
            options |= {"model": "Souveraine", "messages": messages, "timeout": 60}
            if not self.is_streamed:
                return client.chat.completions.create(**options).choices[0]
            state = ChatCompletionStreamState()
            for chunk in client.chat.completions.create(stream=True, **options):
                # Home Assistant reads only the first call of a chunk.
                self.assertLessEqual(len(chunk.choices[0].delta.tool_calls or []), 1)
                state.handle_chunk(chunk)
            return state.get_final_completion().choices[0]

    def recorded(self, kind, field):
        """Returns a field of each entry of this kind, in what must be the only conversation."""
        [conversation] = self.service.run("conversation", "list")
        return [it[field] for it in self.service.run("conversation", "show", conversation["id"]) if it["type"] == kind]


class Tools(Case):
    def ask(self, text):
        """Returns the messages up to a reply that has calls, and that reply."""
        reply = self.send([user(text)], tools=TOOLS)
        self.assertEqual(reply.finish_reason, "tool_calls")
        return [user(text), reply.message], reply

    def offered(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.service.requests[-1]["tools"]}

    def results_for_model(self):
        """Returns each call's arguments in the model's last request, with the result that has the call's id."""
        messages = self.service.requests[-1]["messages"]
        outputs = [(it["tool_call_id"], it["content"]) for it in messages if it["role"] == "tool"]
        calls = [call for it in messages for call in it.get("tool_calls") or []]
        self.assertCountEqual([call["id"] for call in calls], [call_id for call_id, _ in outputs])
        return [(json.loads(call["function"]["arguments"]), dict(outputs)[call["id"]]) for call in calls]

    def check_two_calls(self, between):
        messages, reply = self.ask(TWO_CALLS)
        self.assertEqual(calls_of(reply), [("weather", {"town": "Oslo"}), ("weather", {"town": "Lima"})])
        between()
        # A client may send the results in the order in which they were ready.
        messages += reversed(results(reply, "Snow.", "Fog."))
        answer = self.send(messages, tools=TOOLS)
        self.assertEqual((answer.finish_reason, calls_of(answer)), ("stop", []))
        self.assertIn("Snow.", answer.message.content)
        [(oslo, snow), (lima, fog)] = self.results_for_model()
        self.assertEqual((oslo["town"], lima["town"]), ("Oslo", "Lima"))
        self.assertIn("Snow.", snow)
        self.assertIn("Fog.", fog)
        between()
        last = self.send([*messages, answer.message, user("And tomorrow?")], tools=TOOLS)
        self.assertEqual(last.message.content, REPLY)
        self.assertEqual(self.recorded("user", "text"), [TWO_CALLS, "And tomorrow?"])
        self.assertCountEqual(self.recorded("tool_result", "output"), ["Snow.", "Fog."])

    def test_the_clients_tools_are_offered_beside_the_agents(self):
        reply = self.send([user("Who is there?")], tools=TOOLS)
        self.assertEqual((reply.message.content, reply.finish_reason), (REPLY, "stop"))
        self.assertEqual(self.offered()["weather"], WEATHER)
        self.assertEqual(self.offered()["lamp_on"]["parameters"], {"type": "object", "properties": {}})
        self.assertIn("memory", self.offered())

    def test_they_are_offered_only_with_the_request_that_has_them(self):
        for options in [{}, {"tools": []}, {"tools": TOOLS, "tool_choice": "none"}]:
            with self.subTest(options):
                messages = [user(f"Who is there? {list(options)}")]
                messages += [self.send(messages, tools=TOOLS).message, user("And now?")]
                self.send(messages, **options)
                self.assertNotIn("weather", self.offered())

    def test_the_results_of_two_calls_continue_the_conversation(self):
        self.check_two_calls(between=lambda: None)

    def test_the_results_continue_the_conversation_after_a_restart(self):
        self.check_two_calls(between=self.service.restart)

    def test_results_find_their_own_conversation_among_two_that_are_alike(self):
        chats = [self.ask("CALL lamp_on {}") for _ in range(2)]
        for (messages, reply), output in zip(chats, ["The first is lit.", "The second is lit."], strict=True):
            self.send(messages + results(reply, output), tools=TOOLS)
            [(_, result)] = self.results_for_model()
            self.assertIn(output, result)
        self.assertEqual(len(self.service.run("conversation", "list")), 2)

    def check_mixed_reply(self, text):
        messages, reply = self.ask(text)
        self.assertEqual(calls_of(reply), [("weather", {"town": "Oslo"})])
        answer = self.send(messages + results(reply, "Snow."), tools=TOOLS)
        self.assertEqual(answer.finish_reason, "stop")
        outputs = {"town" in arguments: output for arguments, output in self.results_for_model()}
        self.assertIn("Snow.", outputs[True])
        self.assertIn(FACT, outputs[False])
        self.assertEqual(len(self.recorded("tool_result", "output")), 2)

    def test_the_agent_runs_its_own_call_and_hands_over_the_next(self):
        self.check_mixed_reply('CALL memory {"command": "read", "path": "system/human"}\nCALL weather {"town": "Oslo"}')

    def test_the_agent_runs_its_own_call_that_follows_the_clients(self):
        self.check_mixed_reply('CALL weather {"town": "Oslo"}\nCALL memory {"command": "read", "path": "system/human"}')

    def test_the_model_gets_a_result_for_a_call_that_the_client_never_ran(self):
        messages, _ = self.ask("CALL lamp_on {}")
        reply = self.send([*messages, user("Leave it off.")], tools=TOOLS)
        self.assertEqual(reply.message.content, REPLY)
        self.assertEqual(len(self.results_for_model()), 1)
        self.assertEqual(self.recorded("user", "text"), ["CALL lamp_on {}", "Leave it off."])


class StreamedTools(Tools):
    is_streamed = True


class Tasks(Case):
    def test_a_task_gets_no_memory_no_tools_and_no_conversation(self):
        for name, prompt in TASKS.items():
            with self.subTest(name):
                self.service.requests.clear()
                reply = self.send([user(prompt)])
                self.assertEqual((reply.message.content, reply.finish_reason), (REPLY, "stop"))
                [request] = self.service.requests
                self.assertEqual(request["messages"][-1]["content"], prompt)
                self.assertNotIn(FACT, json.dumps(request))
                self.assertFalse(request.get("tools"))
                self.assertEqual(self.service.run("conversation", "list"), [])

    def test_a_task_between_two_messages_leaves_the_conversation_as_it_is(self):
        messages = [user("one")]
        messages += [self.send(messages).message, user("two")]
        self.send([user(TASKS["title"])])
        self.send(messages)
        self.assertEqual(self.recorded("user", "text"), ["one", "two"])

    def test_a_question_with_retrieved_documents_is_a_turn(self):
        self.assertEqual(self.send([user(RETRIEVAL)]).message.content, REPLY)
        [request] = self.service.requests
        self.assertIn(FACT, json.dumps(request))
        self.assertTrue(request["tools"])
        self.assertEqual(self.recorded("user", "text"), [RETRIEVAL])


class StreamedTasks(Tasks):
    is_streamed = True
