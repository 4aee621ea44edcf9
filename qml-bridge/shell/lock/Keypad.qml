pragma ComponentBehavior: Bound

import QtQuick
import "../kit"

// The lock's own keys, since no on-screen keyboard can show above a lock. They cover printable ASCII.
Column {
    id: root

    property string layout: "digits"
    property real keyHeight: 56

    // A row's keys are divided by spaces. A key of more than one character is one of `specials`.
    readonly property var layouts: ({
        digits: ["1 2 3", "4 5 6", "7 8 9", "letters 0 erase"],
        letters: ["q w e r t y u i o p", "a s d f g h j k l", "capitals z x c v b n m erase", "digits symbols space ."],
        capitals: ["Q W E R T Y U I O P", "A S D F G H J K L", "small Z X C V B N M erase", "digits symbols space ."],
        symbols: ["! @ # $ % ^ & * ( )", "- _ = + [ ] { } \\ |", "; : ' \" , < > / ? erase", "digits letters space ` ~"]
    })
    // `span` is the width, in tenths of the keypad.
    readonly property var specials: ({
        digits: { name: "Digits", text: "123", layout: "digits", span: 1.5 },
        letters: { name: "Letters", text: "abc", layout: "letters", span: 1.5 },
        symbols: { name: "Symbols", text: "#+=", layout: "symbols", span: 1.5 },
        capitals: { name: "Capitals", text: "⇧", layout: "capitals", span: 1.5 },
        small: { name: "Small letters", text: "⬆", layout: "letters", span: 1.5 },
        erase: { name: "Erase", text: "⌫", span: layout === "symbols" ? 1 : 1.5 },
        space: { name: "Space", types: " ", span: layout === "symbols" ? 5 : 6 }
    })
    readonly property bool isPin: layout === "digits"

    function press(key: var): void {
        if (key.layout)
            layout = key.layout;
        else if (key.types)
            Authenticator.entry = (Authenticator.entry + key.types).slice(0, Authenticator.maxLength);
        else
            Authenticator.entry = Array.from(Authenticator.entry).slice(0, -1).join("");
    }

    Repeater {
        model: root.layouts[root.layout]

        Row {
            id: row

            required property string modelData

            x: (root.width - width) / 2

            Repeater {
                model: row.modelData.split(" ")

                Pressable {
                    id: button

                    required property string modelData
                    readonly property var key: root.specials[modelData] ?? { name: modelData, text: modelData, types: modelData, span: 1 }

                    width: root.isPin ? Math.min(root.width, 312) / 3 : root.width / 10 * key.span
                    height: root.keyHeight
                    name: key.name
                    margin: root.isPin ? Theme.tight : 2
                    radius: root.isPin ? height / 2 : Theme.smallRadius
                    fill: key.types ? Theme.card : Theme.tonal
                    ink: key.types ? Theme.ink : Theme.tonalInk
                    edge: key.types ? Theme.line : fill
                    onClicked: root.press(key)
                    onMenuAsked: modelData === "erase" ? Authenticator.entry = "" : root.press(key)

                    Label {
                        anchors.centerIn: parent
                        text: button.key.text ?? ""
                        color: button.ink
                        font.pixelSize: root.isPin && button.key.types ? Theme.headline : Theme.title
                    }
                }
            }
        }
    }
}
