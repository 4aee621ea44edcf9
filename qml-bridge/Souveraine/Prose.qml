import QtQuick

// A block of prose in a `Markdown`. Qt's own renderer would fetch any image that the text refers to, so the
// bridge renders `html` instead, without images or raw HTML.
Selectable {
    property string html
    property color linkColor: color
    property string codeFamily: "monospace"

    readonly property string style: `a { color: ${linkColor} } p, li { line-height: 118% } p, ul, ol { margin: 10px 0 }
        h1, h2, h3, h4 { font-size: medium; font-weight: 600; margin: 14px 0 4px } h1, h2 { font-size: large }
        ul, ol { -qt-list-indent: 0; margin-left: 22px } li { margin-top: 2px } td, th { padding: 4px 16px 4px 0 }
        strong, th { font-weight: 600 } th { text-align: left } blockquote { margin: 10px 0 10px 16px; font-style: italic } pre, div { white-space: pre-wrap }
        code { background-color: #28808080; font-family: "${codeFamily}"; font-size: ${font.pixelSize - 1}px }`

    content: `<style>${style}</style>${html}`
    textFormat: TextEdit.RichText
    onLinkActivated: link => Qt.openUrlExternally(link)
}
