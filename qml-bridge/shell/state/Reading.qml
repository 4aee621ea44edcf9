pragma Singleton

import Quickshell

// The user's place in the conversation. It survives closing the panel, and the lock.
Singleton {
    // Null while the view follows the end. Otherwise the top of the view is `offset` pixels into the row that
    // is `skip` rows after `entry`. A row that still streams has no entry of its own.
    property var place: null
    // The ids of the long messages that the user has unfolded.
    property list<string> unfolded
    // The entry that was chosen in a search, and the words to mark in it.
    property string hit
    property list<string> words
    // Whether the view has yet to scroll to `hit`.
    property bool isSeeking: false

    function seek(entry: string, query: string): void {
        hit = entry;
        words = query.toLowerCase().split(/[\s"'“”.,;:!?*()]+/).filter(word => word.length > 1 || word > "\x7f").slice(0, 10);
        isSeeking = entry !== "";
    }

    function toggleFold(entry: string): void {
        unfolded = unfolded.includes(entry) ? unfolded.filter(it => it !== entry) : Array.from(unfolded).concat(entry);
    }
}
