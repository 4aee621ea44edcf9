import QtQuick

// One block of a `Markdown`: some paragraphs, or what stood between two code fences.
Loader {
    required property string body
    required property bool isCode
    required property string language
}
