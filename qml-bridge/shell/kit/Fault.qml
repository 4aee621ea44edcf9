import QtQuick

// Says why a list is missing. It takes no room while there is no such cause.
Label {
    required property string cause

    width: parent?.width ?? 0
    visible: cause !== ""
    padding: Theme.inset
    topPadding: Theme.gap
    bottomPadding: Theme.gap
    wrapMode: Text.Wrap
    color: Theme.danger
    text: `This cannot be read: ${cause}`
}
