//! The `blackops` tool.

fn main() -> std::process::ExitCode {
    blackops_cli::launch()
}
