import QtQuick

// Text that wraps at its parent's width, and takes no space while it is empty.
Label {
    width: parent?.width ?? 0
    visible: text !== ""
    wrapMode: Text.Wrap
}
