// A `Paragraph` in the style of a `Caption`.
Paragraph {
    color: Theme.faint
    font.pixelSize: Theme.caption
}
