pragma ComponentBehavior: Bound

import QtQuick
import "../../Souveraine"
import "../kit"
import "../state"

// A month, folded at first on a phone. Today is filled, and a day on which a reminder is next due has a ring.
Column {
    id: root

    // In months from this one.
    property int offset: 0
    readonly property date first: new Date(Vitals.now.getFullYear(), Vitals.now.getMonth() + offset, 1)
    // The days of the first week that belong to the month before.
    readonly property int lead: (first.getDay() - Qt.locale().firstDayOfWeek + 7) % 7
    readonly property int days: new Date(first.getFullYear(), first.getMonth() + 1, 0).getDate()
    readonly property var due: Reminders.coming.filter(it => it.next).map(it => Words.parse(it.next).toDateString())

    Choice {
        title: `${Qt.locale().standaloneMonthName(root.first.getMonth())} ${root.first.getFullYear()}`
        onClicked: grid.visible = !grid.visible

        Button { visible: grid.visible; icon: "forward"; rotation: 180; name: "Previous month"; onClicked: root.offset-- }

        Button { icon: grid.visible ? "forward" : "down"; name: grid.visible ? "Next month" : "Show the month"; onClicked: grid.visible ? root.offset++ : grid.visible = true }
    }

    Grid {
        id: grid

        visible: !Shell.isPhone
        columns: 7

        // The first row names the weekdays.
        Repeater {
            model: 7 + root.lead + root.days

            Caption {
                id: cell

                required property int index
                readonly property int day: index - 6 - root.lead
                readonly property date date: new Date(root.first.getFullYear(), root.first.getMonth(), day)
                readonly property bool isToday: root.offset === 0 && day === Vitals.now.getDate()

                width: Math.floor(root.width / 7)
                height: 28
                text: index < 7 ? Qt.locale().standaloneDayName(date.getDay(), Locale.ShortFormat) : day > 0 ? day : ""
                horizontalAlignment: Text.AlignHCenter
                verticalAlignment: Text.AlignVCenter
                color: isToday ? Theme.accentInk : index < 7 ? Theme.faint : Theme.ink

                Rectangle {
                    anchors { fill: parent; leftMargin: Theme.gap; rightMargin: Theme.gap }
                    z: -1
                    visible: cell.isToday || (cell.day > 0 && root.due.includes(cell.date.toDateString()))
                    radius: height / 2
                    color: cell.isToday ? Theme.accent : "transparent"
                    border.color: Theme.accent
                }
            }
        }
    }
}
