//! The old release of the application.

fn main() -> std::io::Result<std::process::ExitCode> {
    application::main(application::Program::Old)
}
