import QtQuick

// All text goes through this or `Markdown`. Qt's default format would fetch an <img> in what it shows.
Text {
    color: Theme.ink
    font.family: Theme.family
    font.pixelSize: Theme.regular
    textFormat: Text.PlainText
    elide: wrapMode === Text.NoWrap || maximumLineCount < 100 ? Text.ElideRight : Text.ElideNone
}
