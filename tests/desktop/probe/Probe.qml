pragma Singleton
pragma ComponentBehavior: Bound

import QtQuick
import Quickshell
import Quickshell.Io
import Quickshell.Wayland
import "../Souveraine"

// The tests add this to a copy of the shell. Over a socket, it reports either the items of each window with
// their positions, or the rows of the transcript. It changes nothing that the next frame would not.
Singleton {
    id: root

    readonly property var eyes: new Set()

    function rows(): var {
        const all = Array.from({ length: Agent.transcript.count }, (_, row) => Agent.transcript.get(row));
        return all.map(row => ({ kind: row.kind, text: row.text, status: row.status }));
    }

    function windows(): var {
        return Array.from(eyes).filter(eye => eye.window?.backingWindowVisible ?? eye.window?.visible).map(eye => describe(eye));
    }

    function describe(eye: var): var {
        const [window, items] = [eye.window, []];
        layOut(window.contentItem);
        collect(window.contentItem, Qt.rect(0, 0, window.width, window.height), 1, items);
        return {
            name: window.anchors ? window.WlrLayershell.namespace.replace("souveraine-", "") : window.title ?? "lock",
            screen: window.screen?.name,
            size: [window.width, window.height],
            edges: ["left", "right", "top", "bottom"].filter(edge => window.anchors?.[edge]),
            avoids: window.exclusionMode === ExclusionMode.Normal && window.exclusiveZone === 0,
            hasKeyboard: window.contentItem.Window.active,
            frames: eye.frames,
            isRendered: isRendered(window.contentItem),
            items: items.map(item => Object.assign(item, { hasPointer: eye.hasPointerIn(Qt.rect(...item.box)) }))
        };
    }

    // The new children of a `Column` and its like lie on top of each other until the next frame.
    function layOut(item: var): void {
        if (!item.visible)
            return;
        item.children.forEach(child => layOut(child));
        if (item.positioningComplete)
            item.forceLayout();
    }

    // Whether each `Markdown` has the bridge's answer. Until then it shows plain text, also in a row that scrolls in.
    function isRendered(item: var): bool {
        if (item instanceof Markdown)
            return !item.resources.some(it => it.call > 0);
        return item.children.every(child => !child.visible || isRendered(child));
    }

    function collect(item: var, clip: rect, opacity: real, items: var): void {
        if (!item.visible)
            return;
        const box = item.mapToItem(null, 0, 0, item.width, item.height);
        const [left, top] = [Math.max(box.left, clip.left), Math.max(box.top, clip.top)];
        const seen = Qt.rect(left, top, Math.min(box.right, clip.right) - left, Math.min(box.bottom, clip.bottom) - top);
        const text = item.textFormat === undefined ? "" : item.getText?.(0, item.length) ?? item.text;
        if (seen.width > 0 && seen.height > 0 && (text || item.Accessible.name)) {
            items.push({
                name: item.Accessible.name,
                text: text,
                color: text ? String(item.color) : "",
                box: [seen.x, seen.y, seen.width, seen.height],
                size: [item.width, item.height],
                isButton: item.Accessible.role === Accessible.Button,
                isReady: item.enabled && opacity * item.opacity === 1,
                hasFocus: item.activeFocus
            });
        }
        item.children.forEach(child => collect(child, item.clip ? seen : clip, opacity * item.opacity, items));
    }

    SocketServer {
        active: true
        path: `${Quickshell.env("HOME")}/probe`
        handler: Socket {
            id: socket

            parser: SplitParser {
                onRead: question => {
                    socket.write(JSON.stringify(question === "rows" ? root.rows() : root.windows()) + "\n");
                    socket.flush();
                }
            }
        }
    }
}
