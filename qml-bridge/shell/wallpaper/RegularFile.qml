import QtQuick
import "../settings"

// Checks a picture's file before Qt opens it. A pipe would block the only thread that loads pictures.
QtObject {
    // An absolute path or a `file:///` URL. Anything else is ignored, so nothing is fetched.
    property string given
    // Empty until the file is known to be a regular one.
    property string url
    property bool isMissing: false

    function check(): void {
        const asked = given, path = pathOf(given);
        url = "";
        isMissing = false;
        if (!path.startsWith("/"))
            return;
        Programs.run(["test", "-f", path]).then(ended => {
            if (asked !== given)
                return;
            url = ended.isOk ? Wallpapers.url(path) : "";
            isMissing = !ended.isOk;
        });
    }

    function pathOf(text: string): string {
        try {
            return text.startsWith("file:///") ? decodeURIComponent(text.slice("file://".length)) : text;
        } catch (notEncoded) {
            return text.slice("file://".length);
        }
    }

    onGivenChanged: check()
}
