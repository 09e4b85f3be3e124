//! An input is the name of a parser, a space, and its text. `scripts/fuzz` runs this.
#![no_main]

use blackops_core::properties::PARSERS;

/// Starts the corpus from the seeds of the seeded test.
fn plant() {
    let corpus = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/parsers");
    for parser in PARSERS {
        for (index, seed) in parser.seeds.split('|').enumerate() {
            let file = corpus.join(format!("{}-{index}", parser.name));
            std::fs::write(file, format!("{} {seed}", parser.name)).expect("the corpus is writable");
        }
    }
}

libfuzzer_sys::fuzz_target!(init: plant(), |input: &[u8]| {
    let Some((name, text)) = str::from_utf8(input).ok().and_then(|it| it.split_once(' ')) else {
        return;
    };
    if let Some(parser) = PARSERS.iter().find(|parser| parser.name == name) {
        (parser.holds)(text);
    }
});
