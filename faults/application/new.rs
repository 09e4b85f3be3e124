//! The new release: it has one more type of operation, and one more step in a workflow.

mod added;

fn main() -> std::io::Result<std::process::ExitCode> {
    application::main(application::Program::New)
}
