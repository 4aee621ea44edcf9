import QtQuick

// A selectable block of prose in a `Markdown`. Qt's own renderer would fetch any image that the text refers
// to, so the bridge renders the text instead, without images or raw HTML.
Selectable {
    id: root

    property string source
    // Whether `source` is plain text instead of Markdown. Only its web addresses then become links.
    property bool isPlain: false
    property color linkColor: color
    property string codeFamily: "monospace"

    readonly property string style: `a { color: ${linkColor} } p, li { line-height: 118% } p, ul, ol { margin: 10px 0 }
        h1, h2, h3, h4 { font-size: medium; font-weight: 600; margin: 14px 0 4px } h1, h2 { font-size: large }
        ul, ol { -qt-list-indent: 0; margin-left: 22px } li { margin-top: 2px } td, th { padding: 4px 16px 4px 0 }
        strong, th { font-weight: 600 } th { text-align: left } blockquote { margin: 10px 0 10px 16px; font-style: italic } pre { white-space: pre-wrap }
        code { font-family: "${codeFamily}"; font-size: ${font.pixelSize - 1}px }`

    content: `<style>${style}</style>${isPlain ? `<div style="white-space: pre-wrap">${own.html}</div>` : own.html}`
    textFormat: TextEdit.RichText
    onLinkActivated: link => Qt.openUrlExternally(link)
    Component.onDestruction: Bridge.forget(own.call)

    QtObject {
        id: own

        readonly property bool needsBridge: !root.isPlain || /https?:\/\//i.test(root.source)
        readonly property string html: (needsBridge && rendered) || placeholder()
        property string rendered
        // The source that was last sent to the bridge. Only one request is in flight at a time.
        property string sent
        property int call: 0
        readonly property var request: [root.source, needsBridge, Bridge.started]

        // Plain text of about the right height, so that a list does not jump when the rendered text arrives.
        function placeholder(): string {
            const escaped = root.source.replace(/&/g, "&amp;").replace(/</g, "&lt;");
            return root.isPlain ? escaped : `<p>${escaped.trim().replace(/\n\n+/g, "</p><p>").replace(/\n/g, "<br>")}</p>`;
        }

        function render(): void {
            if (call !== 0 || sent === root.source || !Bridge.started || !needsBridge)
                return;
            sent = root.source;
            call = Bridge.request({ type: "markdown", text: sent, plain: root.isPlain }, result => {
                call = 0;
                // Qt would show the line break after the last paragraph as a space.
                rendered = (result?.[0] ?? "").replace(/>\n$/, ">");
                sent = result ? sent : "";
                render();
            });
        }

        onRequestChanged: render()
    }
}
