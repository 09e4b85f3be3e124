//! Writes the numbered calls of `schedules!`, which a declarative macro cannot count out itself.

use std::path::Path;
use std::{env, fs};

const EACH: usize = 1000;

fn main() -> std::io::Result<()> {
    let mut code = String::new();
    for (kind, attribute) in [("Deferred", "#[deferred]"), ("Inline", "")] {
        code += &format!("schedules! {{ {}:\n", kind.to_uppercase());
        for index in 0..EACH {
            let name = format!("{}.s{index}", kind.to_lowercase());
            code += &format!("{attribute} {kind}{index} {index} {name:?}\n");
        }
        code += "}\n";
    }
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("Cargo sets it")).join("set.rs"), code)
}
