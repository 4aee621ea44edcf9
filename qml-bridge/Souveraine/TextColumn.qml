import QtQuick
import Quickshell

// A column whose `Selectable`s, at any depth, share one selection. After a click on it, Ctrl-A selects all of
// them and Ctrl-C copies. It leaves every other key to its parents.
Column {
    id: root

    // What Ctrl-C copies after Ctrl-A.
    property string whole
    readonly property bool hasLostFocus: ![root, null].includes(Window.activeFocusItem)

    // The user has begun to select text.
    signal selecting

    function parts(item: Item): var {
        return item instanceof Selectable ? [item] : Array.from(item.children).reduce((found, child) => found.concat(parts(child)), []);
    }

    function selectedText(): string {
        const all = parts(root);
        if (all.every(it => it.selectionEnd - it.selectionStart === it.length))
            return whole;
        return all.map(it => it.copied()).filter(text => text !== "").join("\n\n");
    }

    // The y of the first marked word, or -1.
    function firstMark(): real {
        const part = parts(root).find(it => it.markBoxes.length > 0);
        return part ? part.mapToItem(root, 0, part.markBoxes[0].y).y : -1;
    }

    Keys.onPressed: event => {
        const copied = event.matches(StandardKey.Copy) ? selectedText() : "";
        event.accepted = copied !== "" || event.matches(StandardKey.SelectAll);
        if (copied !== "") {
            Quickshell.clipboardText = copied;
        } else if (event.accepted) {
            parts(root).forEach(it => it.selectAll());
            selecting();
        }
    }
    // The selection stays while another window has the keyboard.
    onHasLostFocusChanged: hasLostFocus && parts(root).forEach(it => it.deselect())

    // A handler below the parts would not see a press. The column does not lay out an item without a size.
    Item {
        z: 1

        Item {
            id: cover

            width: root.width
            height: root.height
        }
    }

    // Each part selects within itself. This only watches, and extends the selection to the other parts.
    PointHandler {
        // The part in which a drag of the mouse began, or -1.
        property int origin: -1

        function indexAt(all: var, y: real): int {
            return Math.max(0, all.filter(it => it.mapToItem(root, 0, 0).y <= y).length - 1);
        }

        function extend(): void {
            const all = root.parts(root);
            const reached = indexAt(all, point.position.y);
            all.forEach((part, index) => {
                if (index === origin)
                    return;
                const local = root.mapToItem(part, point.position);
                if (index === reached)
                    part.select(index > origin ? 0 : part.length, part.positionAt(local.x, local.y));
                else if ((index - origin) * (reached - index) > 0)
                    part.selectAll();
                else
                    part.deselect();
            });
            if (all.some(it => it.selectionEnd > it.selectionStart))
                root.selecting();
        }

        parent: cover
        acceptedButtons: Qt.LeftButton
        onActiveChanged: {
            const isFinger = point.device?.type === PointerDevice.TouchScreen;
            const isTap = !active && Math.abs(point.scenePosition.y - point.scenePressPosition.y) < Application.styleHints.startDragDistance;
            origin = active && !isFinger ? indexAt(root.parts(root), point.position.y) : -1;
            // A finger that scrolls leaves the focus where it is.
            if (isFinger ? isTap : active)
                root.forceActiveFocus();
        }
        onPointChanged: origin >= 0 && extend()
    }
}
