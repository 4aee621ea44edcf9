import QtQuick

// A conversation as rows to show. Each has a `kind` ("user", "assistant", "reasoning", "call" or
// "notice") and a `text`. A call also has a `detail`, a `status` ("running", "done" or "error")
// and an `outcome`; a notice's status is "error" if the turn failed.
ListModel {
    id: root

    // The rows of the reply that is still streaming, by kind.
    property var drafts: ({})

    function reset(): void {
        drafts = {};
        clear();
    }

    // Adds streamed text to the "assistant" or "reasoning" row of the running reply.
    function stream(kind: string, delta: string): void {
        if (drafts[kind] !== undefined)
            setProperty(drafts[kind], "text", get(drafts[kind]).text + delta);
        else if (delta.trim() !== "")
            drafts[kind] = add(kind, delta, {});
    }

    // Adds an entry of the record.
    function record(entry: var): void {
        if (entry.type === "user") {
            add("user", entry.text, {});
        } else if (entry.type === "assistant" || entry.type === "reasoning") {
            settle(entry.type, entry.text);
        } else if (entry.type === "tool_call") {
            add("call", entry.name, {
                callId: entry.call_id,
                detail: summarize(entry.arguments),
                status: "running"
            });
        } else if (entry.type === "tool_result") {
            answer(entry);
        } else if (entry.type === "raised_hand") {
            add("notice", "You raised a hand.", {});
        } else if (entry.type === "notice") {
            add("notice", entry.text, {});
        } else if (entry.type === "finished") {
            finish(entry.outcome, entry.detail);
        }
    }

    function finish(outcome: string, detail: string): void {
        drafts = {};
        if (detail !== "" || outcome === "stopped")
            add("notice", detail || "Stopped.", {
                status: outcome === "failed" ? "error" : ""
            });
    }

    function add(kind: string, text: string, more: var): int {
        append(Object.assign({
            kind: kind,
            text: text,
            callId: "",
            detail: "",
            status: "",
            outcome: ""
        }, more));
        return count - 1;
    }

    function settle(kind: string, text: string): void {
        if (drafts[kind] !== undefined)
            setProperty(drafts[kind], "text", text);
        else if (text.trim() !== "")
            add(kind, text, {});
        delete drafts[kind];
    }

    function answer(result: var): void {
        for (let row = count - 1; row >= 0; row--) {
            if (get(row).callId === result.call_id) {
                const action = parse(result.output);
                setProperty(row, "status", result.is_error ? "error" : "done");
                setProperty(row, "outcome", String(action?.reason ?? action?.status ?? result.output));
                return;
            }
        }
    }

    function summarize(json: string): string {
        const words = value => typeof value === "object" && value !== null ? Object.values(value).map(words).join(" ") : String(value);
        return words(parse(json) ?? json).replace(/\s+/g, " ");
    }

    function parse(json: string): var {
        try {
            return JSON.parse(json);
        } catch (error) {
            return null;
        }
    }
}
