import QtQuick

// Show all text with this or `Markdown`. Qt's default text format would fetch any <img> in the text.
Text {
    color: Theme.ink
    font.family: Theme.family
    font.pixelSize: Theme.regular
    textFormat: Text.PlainText
    elide: wrapMode === Text.NoWrap || maximumLineCount < 100 ? Text.ElideRight : Text.ElideNone
}
