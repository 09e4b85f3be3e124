//! What `cargo build` rejects. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn each_mistake_gets_one_error() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
