import "../kit"

// A page of the quick settings: a column that scrolls if the screen is too low for it.
ScrollPage {
    // A sentence above the rows, or in their place.
    property alias remark: label.text

    canGoBack: true
    sidePadding: Theme.inset

    Paragraph { id: label; padding: Theme.inset; color: Theme.faint }
}
