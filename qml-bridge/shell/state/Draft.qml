pragma Singleton

import Quickshell
import "../../Souveraine"

// The message that the user has not sent yet. It survives closing the panel.
Singleton {
    property string text
    readonly property Attachments attachments: Attachments {
        isBlocked: Shell.mustHide
    }
    readonly property bool isEmpty: text.trim() === "" && attachments.all.length === 0
    // Enter was pressed while the clipboard or a file was still being read.
    property bool isSendWaiting: false

    signal sent
    // An earlier message was put into the draft.
    signal edited

    // Sends the draft. If that fails, it is put back.
    function send(): void {
        isSendWaiting = attachments.pending > 0;
        if (isEmpty || isSendWaiting)
            return;
        const [message, attached] = [text.trim(), attachments.all];
        text = "";
        attachments.all = [];
        Agent.send(message, error => {
            Shell.complain(error && `Not sent. ${Words.sentence(error)}`);
            if (!error)
                return;
            text = [message, text].filter(part => part !== "").join("\n");
            attachments.all = attached.concat(attachments.all);
        }, attached);
        sent();
    }

    // Puts an earlier message after what is in the draft. Its attachments are still in the conversation, so
    // they are only named.
    function edit(question: var): void {
        const names = question.attachments.map(it => it.source).join(", ");
        const message = [question.text, names && `(Attached above: ${names})`].filter(part => part !== "").join("\n");
        if (!text.endsWith(message))
            text = text.trim() === "" ? message : `${text}\n\n${message}`;
        edited();
    }

    // Sends an earlier message again, and leaves the draft as it is.
    function resend(question: var): void {
        Agent.resend(question, error => Shell.complain(error && `Not sent. ${Words.sentence(error)}`));
        sent();
    }

    // Attaches the local files among `urls`. Any other address is added to the text.
    function drop(urls: var): void {
        for (const url of Array.from(urls, String)) {
            if (url.startsWith("file:"))
                attachments.attach(url, handleRead);
            else
                text = text === "" ? url : `${text} ${url}`;
        }
    }

    // Attaches the clipboard's picture or files. The field has already pasted the clipboard's text, `pasted`, at
    // `position`, so that an ordinary paste does not wait. That text is removed if there is something to attach.
    function paste(pasted: string, position: int): void {
        attachments.capture("clipboard", (error, added) => {
            if (added > 0 && pasted !== "" && text.startsWith(pasted, position))
                text = text.slice(0, position) + text.slice(position + pasted.length);
            // An ordinary paste has worked, even if the bridge cannot read the clipboard.
            const isOrdinary = pasted !== "" && !/^(file:)?\//.test(pasted);
            handleRead(isOrdinary ? "" : error, added);
        });
    }

    function handleRead(error: string, added: int): void {
        if (error)
            Shell.complain(error);
        // Never send an attachment that the user has not seen.
        if (error || added > 0)
            isSendWaiting = false;
        if (isSendWaiting)
            send();
    }
}
