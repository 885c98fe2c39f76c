//! Generates the messages without `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const SCHEMA: &str = "onnx.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(&descriptors, protox::Compiler::new(["."])?.open_file(SCHEMA)?.encode_file_descriptor_set())?;
    // buffa-build asks Cargo to watch its input, which would look new after every run of this script.
    fs::File::options().write(true).open(&descriptors)?.set_modified(fs::metadata(SCHEMA)?.modified()?)?;
    buffa_build::Config::new()
        .descriptor_set(descriptors)
        .files(&[SCHEMA])
        .lazy_views(true)
        // Names in real files are not always UTF-8.
        .strict_utf8_mapping(true)
        // The writer keeps unknown fields by copying bytes.
        .preserve_unknown_fields(false)
        .generate_with_setters(false)
        .include_file("generated.rs")
        .compile()
}
