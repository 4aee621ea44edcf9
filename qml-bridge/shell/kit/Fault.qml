// Shows why a list could not be loaded. Without a `cause` it shows `note`, or takes no space.
Paragraph {
    required property string cause
    property string note

    padding: Theme.inset
    topPadding: Theme.gap
    bottomPadding: Theme.gap
    color: cause === "" ? Theme.faint : Theme.danger
    text: cause === "" ? note : `This cannot be read: ${cause}`
}
