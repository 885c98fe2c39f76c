//! Gives the module the stack that the limits on nesting are set for.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "wasm32") {
        println!("cargo::rustc-link-arg=-zstack-size={}", 8 << 20);
    }
}
