import QtQuick

// Shows why a list could not be loaded. Without a `cause` it shows `note`, or takes no space.
Label {
    required property string cause
    property string note

    width: parent?.width ?? 0
    visible: text !== ""
    padding: Theme.inset
    topPadding: Theme.gap
    bottomPadding: Theme.gap
    wrapMode: Text.Wrap
    color: cause === "" ? Theme.faint : Theme.danger
    text: cause === "" ? note : `This cannot be read: ${cause}`
}
