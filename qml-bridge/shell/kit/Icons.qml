pragma Singleton

import Quickshell

// Icons as SVG paths on a 24 × 24 grid. They are defined here so that the shell needs no icon font or theme.
Singleton {
    readonly property string ring: "M12 3.5a8.5 8.5 0 1 0 0 17a8.5 8.5 0 1 0 0 -17z"
    readonly property string waves: "M3 9.5a13 13 0 0 1 18 0M6.3 13a8.2 8.2 0 0 1 11.4 0M9.6 16.4a3.5 3.5 0 0 1 4.8 0M12 19.5v.1"
    readonly property var paths: ({
        alert: `${ring}M12 8v4.6M12 16v.1`,
        apps: "M4.5 4.5h5.5v5.5h-5.5zM14 4.5h5.5v5.5h-5.5zM4.5 14h5.5v5.5h-5.5zM14 14h5.5v5.5h-5.5z",
        back: "M19 12h-14M11 6l-6 6l6 6",
        bell: "M4.5 17h15l-1.7 -2.8v-4.4a5.8 5.8 0 0 0 -11.6 0v4.4zM10.3 20.3h3.4",
        bolt: "M13.5 3l-8 10.5h6l-1 7.5l8 -10.5h-6z",
        book: "M12 7c-2 -1.8 -5 -2.2 -8.5 -2v13c3.5 -.2 6.5 .2 8.5 2c2 -1.8 5 -2.2 8.5 -2v-13c-3.5 -.2 -6.5 .2 -8.5 2v13",
        cellular: "M5 19v-2.5M9.7 19v-6M14.3 19v-10M19 19v-14",
        check: "M5 12.5l4.7 4.7l9.3 -10",
        chip: "M7 7h10v10h-10zM10 3.5v3.5M14 3.5v3.5M10 17v3.5M14 17v3.5M3.5 10h3.5M3.5 14h3.5M17 10h3.5M17 14h3.5",
        circle: ring,
        clock: `${ring}M12 7.5v4.5l3 2`,
        close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
        copy: "M9 9h10.5v10.5h-10.5zM5.5 15h-1v-10.5h10.5v1",
        down: "M6.5 9.5l5.5 5.5l5.5 -5.5",
        drop: "M12 3.5c3.5 4 6.2 7.2 6.2 10.6a6.2 6.2 0 0 1 -12.4 0c0 -3.4 2.7 -6.6 6.2 -10.6z",
        ethernet: "M9.5 4h5v4.5h-5zM4 15.5h5v4.5h-5zM15 15.5h5v4.5h-5zM12 8.5v3.5M6.5 15.5v-3.5h11v3.5",
        file: "M6 3.5h7.5l4.5 4.5v12.5h-12zM13 3.5v5h5",
        forward: "M9.5 6.5l5.5 5.5l-5.5 5.5",
        globe: `${ring}M3.5 12h17M12 3.5c-5 5 -5 12 0 17c5 -5 5 -12 0 -17`,
        hand: "M8.5 14v-8M12 11v-7.5M15.3 11v-6M18.5 8v7a6 6 0 0 1 -10.8 3.6l-3.5 -5.3",
        limited: `${waves}M20 14v3M20 20v.1`,
        lock: "M5.5 10.5h13v9.5h-13zM8.3 10.5v-3a3.7 3.7 0 0 1 7.4 0v3M12 14.5v1.5",
        moon: "M10.5 4a8.2 8.2 0 1 0 9.5 9.5a6.8 6.8 0 0 1 -9.5 -9.5z",
        none: `${waves}M4.5 3.5l15 17`,
        pin: "M8.5 4h7M9.7 4v5.5l-3.2 4.5h11l-3.2 -4.5v-5.5M12 14v6.5",
        plus: "M12 5v14M5 12h14",
        power: "M12 3.5v8M7 6.5a7.8 7.8 0 1 0 10 0",
        pulse: "M3 12.5h4l2.7 -7.5l4.6 14l2.7 -6.5h4",
        search: "M10.7 4a6.7 6.7 0 1 0 0 13.4a6.7 6.7 0 1 0 0 -13.4zM15.7 15.7l4.3 4.3",
        send: "M12 19v-14M6 11l6 -6l6 6",
        shield: "M12 3.5l7 2.5v6c0 4 -3 7 -7 8.5c-4 -1.5 -7 -4.5 -7 -8.5v-6zM12 8.5v3.8M12 15.5v.1",
        spark: "M12 3.5c.8 5.2 3.3 7.7 8.5 8.5c-5.2 .8 -7.7 3.3 -8.5 8.5c-.8 -5.2 -3.3 -7.7 -8.5 -8.5c5.2 -.8 7.7 -3.3 8.5 -8.5z",
        stop: "M5.5 5.5h13v13h-13z",
        sun: "M12 8a4 4 0 1 0 0 8a4 4 0 1 0 0 -8zM12 3v1.5M12 19.5v1.5M3 12h1.5M19.5 12h1.5M5.6 5.6l1.1 1.1M17.3 17.3l1.1 1.1M5.6 18.4l1.1 -1.1M17.3 6.7l1.1 -1.1",
        talk: "M7 4.5h10a3.5 3.5 0 0 1 3.5 3.5v5.5a3.5 3.5 0 0 1 -3.5 3.5h-6l-4 3.5v-3.5a3.5 3.5 0 0 1 -3.5 -3.5v-5.5a3.5 3.5 0 0 1 3.5 -3.5z",
        terminal: "M5 7l5 5l-5 5M13 17h6",
        undo: "M8.5 5l-4 4l4 4M4.5 9h10a5 5 0 0 1 0 10h-4",
        wifi: waves
    })
}
