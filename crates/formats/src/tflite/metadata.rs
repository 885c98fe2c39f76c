//! What a file says about itself: named buffers, and the archive of labels and vocabularies at its end.

use std::io::Cursor;

use opscope_ir::{Dim, Subject, Type, Value};
use rustc_hash::FxHashSet;
use zip::ZipArchive;

use super::{Reader, add_note, buffers::BufferId, schema};
use crate::flatbuffer::{FlatBuffer, Result};

/// Longer entries are given by their size.
const LONGEST_TEXT: u64 = 4096;

impl<'a> Reader<'a> {
    pub(super) fn metadata(&mut self, root: schema::Model<'a>, main: usize) -> Result<()> {
        self.model.metadata.format_version = root.version()?.to_string();
        // Converters sign here: "MLIR Converted."
        let description = root.description()?;
        match description.strip_suffix(" Converted.") {
            Some(converter) => self.model.metadata.producer = format!("{converter} converter"),
            None => self.model.metadata.description = description,
        }
        let mut seen = FxHashSet::default();
        for entry in root.metadata()? {
            let name = entry.name()?;
            if !seen.insert(name.clone()) {
                continue;
            }
            let Some(source) = self.buffers.source(BufferId::Own(entry.buffer()?))? else { continue };
            let size = source.size().unwrap_or_default();
            let is_table = matches!(name.as_str(), "CONVERSION_METADATA" | "TFLITE_METADATA");
            let bytes =
                if is_table || size <= LONGEST_TEXT { source.read().unwrap_or_default() } else { Default::default() };
            self.file.charge(bytes.len())?;
            let table = FlatBuffer::new(&bytes, "it");
            let read = match name.as_str() {
                "CONVERSION_METADATA" => table.root().and_then(|root| self.conversion(root)),
                "TFLITE_METADATA" => table.root().and_then(|root| self.description(root, main)),
                _ => {
                    self.add_property(&name, text(&bytes).unwrap_or_else(|| format!("{size} bytes")));
                    Ok(())
                }
            };
            if let Err(error) = read {
                self.warn(Subject::Model, format!("the metadata '{name}' cannot be read, as {error}"));
            }
        }
        self.add_property("associated files", appended_files(self.input.bytes()).join(", "));
        Ok(())
    }

    fn add_property(&mut self, key: &str, text: String) {
        self.model.metadata.properties.extend((!text.is_empty()).then(|| (key.to_owned(), text)));
    }

    fn conversion(&mut self, conversion: schema::ConversionMetadata) -> Result<()> {
        const SOURCES: &[&str] =
            &["", "a SavedModel", "Keras", "concrete functions", "a GraphDef", "a session", "JAX", "PyTorch"];
        if let Some(environment) = conversion.environment()? {
            let version = environment.tensorflow_version()?;
            if !version.is_empty() {
                self.model.metadata.producer = format!("TensorFlow {version}");
            }
            self.add_property(
                "converted from",
                super::at(SOURCES, environment.model_type()?).unwrap_or_default().to_owned(),
            );
        }
        let modes = conversion.options()?.map(schema::ConversionOptions::model_optimization_modes).transpose()?;
        let modes: Vec<_> = modes.into_iter().flatten().filter_map(optimization).collect();
        self.add_property("optimizations", modes.join(", "));
        Ok(())
    }

    fn description(&mut self, described: schema::ModelMetadata, main: usize) -> Result<()> {
        let description = described.description()?;
        if !description.is_empty() {
            self.model.metadata.description = description;
        }
        self.add_property("name", described.name()?);
        self.add_property("version", described.version()?);
        self.add_property("author", described.author()?);
        self.add_property("license", described.license()?);
        let Some(subgraph) = super::at(&described.subgraph_metadata()?, main) else { return Ok(()) };
        self.add_property("graph", subgraph.description()?);
        let (inputs, outputs) = (self.model.main().inputs.clone(), self.model.main().outputs.clone());
        for (value, tensor) in inputs.into_iter().zip(subgraph.input_tensor_metadata()?) {
            describe(&mut self.model[value], tensor)?;
            name_lengths(&mut self.model[value], &tensor.dimension_names()?);
        }
        let mut outputs = outputs.into_iter().zip(subgraph.output_tensor_metadata()?);
        outputs.try_for_each(|(value, tensor)| describe(&mut self.model[value], tensor))
    }
}

fn optimization(mode: i32) -> Option<&'static str> {
    Some(match mode {
        1001 => "float16 weights",
        1002 => "dynamic-range quantization",
        1003 => "full-integer quantization",
        1004 => "int16 activations",
        2000 => "quantization-aware training",
        3001 => "random sparsity",
        3002 => "block sparsity",
        3003 => "structured sparsity",
        _ => return None,
    })
}

/// Text is padded with zeros.
fn text(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches('\0');
    (!text.is_empty() && text.chars().all(|letter| letter.is_whitespace() || !letter.is_control()))
        .then(|| text.to_owned())
}

fn describe(value: &mut Value, tensor: schema::TensorMetadata) -> Result<()> {
    let files = tensor.associated_files()?.into_iter().map(schema::AssociatedFile::name).collect::<Result<Vec<_>>>()?;
    let mut notes = vec![("name", tensor.name()?), ("associated files", files.join(", "))];
    for unit in tensor.process_units()? {
        if let (schema::NORMALIZATION, Some(options)) = (unit.options_type()?, unit.options()?) {
            let options = schema::NormalizationOptions::from(options);
            notes.push(("normalization", format!("mean {:?}, std {:?}", options.mean()?, options.std()?)));
        }
    }
    notes
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .for_each(|(key, text)| add_note(&mut value.notes, key, text));
    let description = tensor.description()?;
    if !description.is_empty() {
        value.notes.get_or_insert_default().doc = description;
    }
    Ok(())
}

/// Gives an input's dynamic lengths the names of their axes.
fn name_lengths(input: &mut Value, names: &[String]) {
    let Type::Tensor(tensor) = &mut input.ty else { return };
    let Some(shape) = tensor.shape.as_mut().filter(|shape| shape.len() == names.len()) else { return };
    let named = |(length, name): (&Dim, &String)| {
        if length.is_known() || name.is_empty() { length.clone() } else { Dim::named(name) }
    };
    *shape = shape.iter().zip(names).map(named).collect();
}

fn appended_files(bytes: &[u8]) -> Vec<String> {
    // Without this test, the search for an archive would read all of a file that has none.
    const END_RECORD_BYTES: usize = 22;
    let has_archive = bytes.last_chunk::<END_RECORD_BYTES>().is_some_and(|record| record.starts_with(b"PK\x05\x06"));
    let archive = has_archive.then(|| ZipArchive::new(Cursor::new(bytes)).ok()).flatten();
    archive.map(|archive| archive.file_names().flatten().map(String::from).collect()).unwrap_or_default()
}
