//! `completions`, which needs neither an application nor a database.

use clap::ValueEnum;

use crate::arguments::Binary;
use crate::failure::Exit;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Elvish,
}

/// Completes the name that this binary was called by.
#[cfg(feature = "extras")]
pub(crate) fn print(shell: Shell, binary: Binary) -> Exit {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
        Shell::Powershell => clap_complete::Shell::PowerShell,
        Shell::Elvish => clap_complete::Shell::Elvish,
    };
    let called = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = called.file_stem().and_then(|name| name.to_str()).unwrap_or("blackops");
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::arguments::tree(binary), name, &mut script);
    crate::output::line(String::from_utf8_lossy(&script).trim_end());
    Ok(0)
}

#[cfg(not(feature = "extras"))]
pub(crate) fn print(_: Shell, _: Binary) -> Exit {
    Err(crate::failure::Failure::without_feature("`completions`", "cli-extras"))
}
