fn main() -> std::process::ExitCode {
    souveraine::main()
}
