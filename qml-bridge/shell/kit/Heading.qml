import QtQuick

// The name of a group in a list.
Caption {
    leftPadding: Theme.inset
    topPadding: Theme.padding
    bottomPadding: Theme.tight
    color: Theme.accent
    font.weight: Font.DemiBold
    Accessible.role: Accessible.Heading
}
