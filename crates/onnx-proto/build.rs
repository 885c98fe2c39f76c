//! Generates the messages without `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const SCHEMA: &str = "onnx.proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SCHEMA}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let descriptors = out.join("descriptors.bin");
    fs::write(&descriptors, protox::Compiler::new(["."])?.open_file(SCHEMA)?.encode_file_descriptor_set())?;
    // buffa-build asks Cargo to watch its input, which would look new after every run of this script.
    fs::File::options().write(true).open(&descriptors)?.set_modified(fs::metadata(SCHEMA)?.modified()?)?;
    let variant = |name| {
        buffa_build::Config::new()
            .descriptor_set(&descriptors)
            .files(&[SCHEMA])
            // The writer keeps unknown fields by copying bytes.
            .preserve_unknown_fields(false)
            .generate_with_setters(false)
            .out_dir(out.join(name))
            .include_file("mod.rs")
    };
    variant("bytes").strict_utf8_mapping(true).lazy_views(true).generate_text(true).compile()?;
    variant("strings").generate_views(false).generate_json(true).compile()
}
