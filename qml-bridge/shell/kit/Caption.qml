Label {
    color: Theme.faint
    font.pixelSize: Theme.caption
}
