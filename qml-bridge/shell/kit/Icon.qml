import QtQuick

Outline {
    // One of `Icons.paths`.
    property string name

    path: Icons.paths[name] ?? ""
}
