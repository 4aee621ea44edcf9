import QtQuick

// Shows a model's Markdown. Qt's own renderer would fetch any image that the text names, so the
// bridge renders it, without images or raw HTML.
Text {
    id: root

    property string source
    property string rendered
    // The source that was last sent for rendering. One request is out at a time.
    property var sent: null
    property bool isWaiting: false

    function render(): void {
        if (isWaiting || sent === source || !Bridge.started)
            return;
        isWaiting = true;
        sent = source;
        Bridge.request({
            type: "markdown",
            text: source
        }, result => root?.show?.(result));
    }

    function show(result: var): void {
        isWaiting = false;
        if (result)
            rendered = result[0];
        else
            sent = null;
        render();
    }

    text: `<style>a { color: ${linkColor} } pre { white-space: pre-wrap } td, th { padding-right: 12px }</style>${rendered}`
    textFormat: Text.RichText
    wrapMode: Text.Wrap
    onLinkActivated: link => Qt.openUrlExternally(link)
    onSourceChanged: render()

    Connections {
        function onStartedChanged(): void {
            root.render();
        }

        target: Bridge
    }
}
