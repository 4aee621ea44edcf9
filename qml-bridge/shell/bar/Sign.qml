import "../kit"

// An icon in an island.
Icon {
    y: 2
    size: 16
    weight: 2.1
}
