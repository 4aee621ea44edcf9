import QtQuick

// A conversation as a list model, oldest row first. Every row has all of these roles, as strings:
//
//   kind     "user", "assistant", "reasoning", "call", "reflex", "outside" (an attachment), "thought" or "notice"
//   entry    its id in the record, or empty while it streams
//   turn     the id of its turn, or empty while it streams
//   text     the message; for a call or a reflex, the method, such as "dock.pin"; an attachment's source
//   said     the words that set off a reflex, or empty if they are the row before
//   detail   the arguments of a call or a reflex as JSON; where a thought came from; an attachment's text
//   status   a call's "running", "done", "unconfirmed", "refused" or "failed"; a reflex's "done" or "failed";
//            a thought's urgency; "failed" for the notice of a turn that failed
//   outcome  a call's output, or the reason for its refusal or failure; a reflex's reply
//   action   the id to pass to `Trail.undo`, if a call or a reflex can be undone
//   pictures those of an attachment or a call's result, as a JSON list, or empty. Each has `width`, `height`
//            and the `sha256` to give to a `Picture`.
ListModel {
    id: root

    // The id of the conversation that the rows belong to.
    property string conversation
    // Whether there are entries before `oldest`, which is the id of the earliest loaded entry.
    property bool hasEarlier: false
    property string oldest
    // The text of the latest reply.
    property string reply
    // How full the context window was at the last step, from 0 to 1, or -1 if that is unknown.
    property real pressure: -1
    property bool isHandRaised: false

    readonly property var own: ({
        seen: new Set(),
        // Both maps are keyed by call id, which some model servers reuse in every reply. `results` holds
        // results whose call is on a page that is not loaded yet. `calls` holds the entry ids of calls that
        // have no result yet.
        results: new Map(),
        calls: new Map(),
        // Streamed text by kind of row. `buffered` is not shown yet, and `drafts` is what the row shows.
        buffered: {},
        drafts: {}
    })
    // Batches streamed text, so that it is laid out about once per frame however fast it arrives.
    readonly property Timer flushTimer: Timer {
        interval: 30
        onTriggered: root.flush()
    }

    // `restored`: all rows were replaced. `extended`: earlier rows were inserted at the start.
    signal restored
    signal extended(added: int)
    // A turn has just ended.
    signal finished(outcome: string)

    function has(entry: string): bool {
        return own.seen.has(entry);
    }

    // The row that shows an entry of the record, or -1.
    function rowOf(entry: string): int {
        return findLast(row => row.entry === entry);
    }

    // The user's message in this row, or the one that this row answers. It has `text` and `attachments`, each
    // with `source`, `text` and the `hashes` of its pictures. It is null if the turn began without one.
    function questionAt(index: int): var {
        const turn = get(index)?.turn;
        const kindAt = row => row >= 0 && row < count && (turn === "" || get(row).turn === turn) ? get(row).kind : "";
        let row = index;
        while (!["user", "outside", ""].includes(kindAt(row)))
            row--;
        if (kindAt(row) === "")
            return null;
        const question = { text: kindAt(row) === "user" ? get(row--).text : "", attachments: [] };
        for (; kindAt(row) === "outside"; row--)
            question.attachments.unshift({ source: get(row).text, text: get(row).detail, hashes: JSON.parse(get(row).pictures || "[]").map(it => it.sha256) });
        return question;
    }

    function restore(of: string, entries: var, isPartial: bool): void {
        [own.seen, own.results, own.calls].forEach(collection => collection.clear());
        Object.assign(own, { buffered: {}, drafts: {} });
        clear();
        conversation = of;
        reply = "";
        pressure = -1;
        isHandRaised = false;
        entries.forEach(entry => note(entry));
        putFirst(entries, isPartial);
        restored();
    }

    function prepend(entries: var, isPartial: bool): void {
        const before = count;
        putFirst(entries, isPartial);
        extended(count - before);
    }

    // Adds streamed text to the "assistant" or "reasoning" row of the running reply.
    function stream(kind: string, delta: string): void {
        if (delta === "")
            return;
        own.buffered[kind] = (own.buffered[kind] ?? "") + delta;
        flushTimer.start();
    }

    // Adds a new entry of the record.
    function record(entry: var): void {
        flush();
        own.seen.add(entry.id);
        if (entry.type === "tool_call")
            own.calls.set(entry.call_id, entry.id);
        note(entry);
        const row = toRow(entry, null);
        const drafted = own.drafts[entry.type] === undefined ? -1 : draftRow(entry.type);
        if (entry.type === "tool_result")
            answer(entry);
        else if (row && drafted >= 0)
            set(drafted, row);
        else if (row)
            append(row);
        if (entry.type === "finished")
            own.drafts = {};
        delete own.drafts[entry.type];
        if (entry.type === "finished")
            finished(entry.outcome);
    }

    function putFirst(entries: var, isPartial: bool): void {
        const rows = Array.from(entries).reverse().map(entry => readBackwards(entry)).filter(row => row).reverse();
        if (rows.length > 0)
            insert(0, rows);
        oldest = entries[0]?.id ?? "";
        hasEarlier = isPartial;
    }

    function readBackwards(entry: var): var {
        const result = own.results.get(entry.call_id);
        own.seen.add(entry.id);
        if (entry.type === "tool_result")
            own.results.set(entry.call_id, entry);
        else if (entry.type === "tool_call" && !own.results.delete(entry.call_id) && !own.calls.has(entry.call_id))
            own.calls.set(entry.call_id, entry.id);
        return toRow(entry, result);
    }

    function flush(): void {
        for (const kind of ["reasoning", "assistant"].filter(kind => own.buffered[kind])) {
            const before = own.drafts[kind];
            const text = (before ?? "") + own.buffered[kind];
            if (text.trim() === "")
                continue;
            if (before === undefined)
                append(blank(kind, "", text));
            else
                setProperty(draftRow(kind), "text", text);
            own.drafts[kind] = text;
            if (kind === "assistant")
                reply = text;
        }
        own.buffered = {};
    }

    function draftRow(kind: string): int {
        return findLast(row => row.kind === kind && row.entry === "");
    }

    function findLast(matches: var): int {
        let index = count - 1;
        while (index >= 0 && !matches(get(index)))
            index--;
        return index;
    }

    function note(entry: var): void {
        if (entry.type === "assistant" && entry.text.trim() !== "")
            reply = entry.text;
        else if (entry.type === "step")
            pressure = entry.window ? Math.min(1, entry.tokens / entry.window) : -1;
        else if (entry.type === "raised_hand" || entry.type === "finished")
            isHandRaised = entry.type === "raised_hand";
    }

    function answer(result: var): void {
        const index = rowOf(own.calls.get(result.call_id) ?? "none");
        if (index >= 0)
            set(index, outcomeOf(result));
    }

    function blank(kind: string, entry: string, text: string): var {
        return { kind: kind, entry: entry, turn: "", text: text, said: "", detail: "", status: "", outcome: "", action: "", pictures: "" };
    }

    // Returns null for an entry that is not shown to the user.
    function toRow(entry: var, result: var): var {
        const row = (kind, text, more) => text?.trim() ? Object.assign(blank(kind, entry.id, text), { turn: entry.turn ?? "" }, more) : null;
        switch (entry.type) {
        case "user":
        case "assistant":
        case "reasoning":
        case "notice":
            return row(entry.type, entry.text);
        case "thought":
            return row("thought", entry.text, { detail: entry.source, status: entry.urgency });
        case "tool_call":
            return row("call", methodOf(entry), Object.assign({ detail: entry.arguments }, outcomeOf(result)));
        case "reflex":
            return row("reflex", entry.method || "reflex", { said: entry.said, detail: entry.arguments, status: entry.done ? "done" : "failed", outcome: entry.reply, action: entry.action ?? "" });
        case "outside":
            return row("outside", entry.source || "An attachment", { detail: entry.text, pictures: picturesOf(entry) });
        case "recalled":
            return row("call", "recall", { status: "done", outcome: entry.quotes.map(it => `${it.from}, ${it.day}: ${it.text}`).join("\n") });
        case "raised_hand":
            return row("notice", "You raised a hand.");
        case "compaction":
            return row("notice", "What came before was compacted, to make room.");
        case "finished":
            return row("notice", entry.detail || (entry.outcome === "stopped" ? "Stopped." : ""), { status: entry.outcome });
        default:
            return null;
        }
    }

    function methodOf(call: var): string {
        const args = parse(call.arguments);
        if (call.name === "surface" && args?.command === "call" && args.method)
            return String(args.method);
        return call.name !== "bash" && typeof args?.command === "string" ? `${call.name}.${args.command}` : call.name || "unknown";
    }

    function outcomeOf(result: var): var {
        if (!result)
            return { status: "running" };
        const status = result.status ?? (result.is_error ? "failed" : "done");
        return { status: status, outcome: result.reason ?? result.output, action: result.action ?? "", pictures: picturesOf(result) };
    }

    function picturesOf(entry: var): string {
        const pictures = Array.from(entry.media ?? []).filter(it => it.type === "image");
        return pictures.length > 0 ? JSON.stringify(pictures) : "";
    }

    function parse(json: string): var {
        try {
            return JSON.parse(json);
        } catch (error) {
            return null;
        }
    }
}
