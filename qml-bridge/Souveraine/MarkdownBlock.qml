import QtQuick

// One block of a `Markdown`: a run of paragraphs, or the contents of a fenced code block.
Loader {
    required property string body
    required property bool isCode
    required property string language
}
