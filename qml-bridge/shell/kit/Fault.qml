import QtQuick

// Shows why a list could not be loaded. It takes no space while `cause` is empty.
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
