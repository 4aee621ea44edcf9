import QtQuick

// A picture file, cropped to fill this item. It is decoded off the main thread, and kept only at this size.
Image {
    property string path

    source: path !== "" && width > 0 && height > 0 ? Wallpapers.url(path) : ""
    sourceSize: Qt.size(Math.ceil(width * Screen.devicePixelRatio), Math.ceil(height * Screen.devicePixelRatio))
    fillMode: Image.PreserveAspectCrop
    autoTransform: true
    asynchronous: true
}
