import QtQuick
import "../kit"

// Text in an island.
Label {
    height: 20
    verticalAlignment: Text.AlignVCenter
    maximumLineCount: 1
    font.pixelSize: Theme.caption + 1
    font.weight: Font.Medium
    font.features: ({ tnum: 1 })
}
