import QtQuick

// All text goes through this or `Markdown`. A bare `Text` would fetch an <img> in what it shows.
Text {
    color: Theme.ink
    font.pixelSize: Theme.regular
    textFormat: Text.PlainText
}
