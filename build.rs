fn main() {
    // The binary embeds these folders, and `include_dir!` cannot tell cargo so.
    println!("cargo::rerun-if-changed=qml-bridge");
    println!("cargo::rerun-if-changed=dbus");
    println!("cargo::rerun-if-changed=src/skills/school");
}
