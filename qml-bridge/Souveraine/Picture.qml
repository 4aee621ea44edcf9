import QtQuick

// Shows a picture of an attachment (set `base64`), or one of the transcript (set `sha256`).
Image {
    id: root

    property string sha256
    property string base64: blob.value ?? ""
    // Why the picture cannot be shown, or "".
    readonly property string error: blob.error || (status === Image.Error || (base64 !== "" && format === "") ? "It is not a PNG or a JPEG." : "")
    // Qt chooses a decoder by the content, so check the signature. That keeps out formats such as SVG.
    readonly property string format: base64.startsWith("iVBORw0KGgo") ? "png" : base64.startsWith("/9j/") ? "jpeg" : ""

    source: format === "" ? "" : `data:image/${format};base64,${base64}`
    fillMode: Image.PreserveAspectFit
    // The cache's key would be the whole file.
    cache: false

    Query {
        id: blob

        method: "Agent1.ReadBlob"
        args: [Agent.transcript.conversation, root.sha256]
        active: root.sha256 !== ""
    }
}
