pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"

// `Markdown` in the shell's colours and fonts.
Markdown {
    id: root

    color: Theme.ink
    linkColor: Theme.accent
    selectionColor: Qt.alpha(Theme.accent, 0.35)
    font.family: Theme.family
    font.pixelSize: Theme.regular
    codeFamily: Theme.codeFamily
    code: CodeBlock {
        text: (parent as MarkdownBlock)?.body ?? ""
        language: (parent as MarkdownBlock)?.language ?? ""
        marks: root.marks
        isInColumn: true
    }
}
