import QtQuick

// One block of a `Markdown`: a run of paragraphs, a table, or the contents of a fenced code block.
Loader {
    required property string body
    required property string html
    required property bool isCode
    required property string language
    // The number of columns of a table, and otherwise 0.
    required property int columns
}
