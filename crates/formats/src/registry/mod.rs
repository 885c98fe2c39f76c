//! The formats that opscope reads. Detection, the help, the file dialog and the search for a model in an archive or a
//! folder all follow from [`FORMATS`], and a test holds the manual's table to it.

mod containers;
mod detect;
mod folders;
pub(crate) mod refusals;
mod runtimes;

pub(crate) use detect::{read, read_folder};
pub use folders::find_model;

use crate::{Input, Loaded, ReadError, ReadOptions};

/// In the order in which people are told of them.
#[rustfmt::skip]
pub const FORMATS: &[Format] = &[
    Format::new("ONNX", &["onnx"], crate::onnx::recognises, crate::onnx::read).without_signature().preferred(),
    Format::new("ONNX as text", &["onnxtxt"], crate::onnx::text::recognises, crate::onnx::text::read)
        .without_signature(),
    Format::new("ORT", &["ort"], crate::ort::recognises, crate::ort::read),
    Format::new("TFLite", &["tflite", "lite"], crate::tflite::recognises, crate::tflite::read),
    Format::new("Keras", &["keras", "h5", "hdf5"], crate::keras::recognises, crate::keras::read)
        .with_folders(crate::keras::claims),
    Format::new("Core ML", &["mlmodel"], crate::coreml::recognises, crate::coreml::read)
        .with_folders(crate::coreml::claims),
    Format::new("TensorFlow", &[], crate::tensorflow::recognises, crate::tensorflow::read)
        .with_folders(crate::tensorflow::claims),
    Format::new("TensorFlow checkpoints", &[], crate::tensorflow::checkpoint::recognises, crate::tensorflow::checkpoint::read)
        .often_data(),
    Format::new("OpenVINO", &[], crate::openvino::recognises, crate::openvino::read).with_folders(crate::openvino::claims),
    Format::new("StableHLO", &["mlir"], crate::stablehlo::recognises, crate::stablehlo::read),
    Format::new("TorchScript", &["pt"], crate::torchscript::recognises, crate::torchscript::read).preferred(),
    Format::new("torch.export", &["pt2"], crate::pt2::recognises, crate::pt2::read)
        .with_folders(crate::pt2::claims)
        .preferred(),
    Format::new("PyTorch checkpoints", &["pt", "pth", "ckpt"], crate::checkpoint::recognises, crate::checkpoint::read)
        .with_folders(crate::checkpoint::claims),
    Format::new("safetensors", &["safetensors"], crate::safetensors::recognises, crate::safetensors::read),
    Format::new("sharded weights", &["index.json"], crate::checkpoint::shards::recognises, crate::checkpoint::shards::read)
        .with_folders(crate::checkpoint::shards::claims)
        .with_weight_files(crate::checkpoint::shards::weight_files),
    Format::new("GGUF", &["gguf"], crate::gguf::recognises, crate::gguf::read)
        .with_weight_files(crate::gguf::later_parts),
    Format::new("NumPy archives", &[], crate::numpy::recognises, crate::numpy::read).often_data(),
    Format::new("pickles of arrays", &[], crate::checkpoint::plain::recognises, crate::checkpoint::plain::read)
        .without_signature()
        .often_data(),
    Format::new("opscope's JSON", &[], crate::json::recognises, crate::json::read).without_signature(),
    Format::new("Netron's and Hidet's JSON", &["netron"], crate::netron::recognises, crate::netron::read)
        .without_signature(),
    Format::new("Keras's JSON", &[], crate::keras::recognises_config, crate::keras::read_config).without_signature(),
    Format::new("Hugging Face's config.json", &[], crate::described::config::recognises, crate::described::config::read)
        .without_signature()
        .often_data(),
    Format::new("tensor expressions", &["expr"], crate::expr::recognises, crate::expr::read).without_signature(),
];

/// Whether the input is meant to be of this format, even if broken. Of a binary file it reads only what it must, such
/// as the [`head`](Input::head).
type Recognise = fn(&Input) -> bool;
pub(crate) type Read = fn(&Input, &ReadOptions) -> Result<Loaded, ReadError>;
type WeightFiles = fn(&Input) -> Vec<String>;

/// What a format makes of a folder that is laid out as its own tools leave it.
pub(crate) enum Claim {
    /// The folder is the model. The format gets an input without bytes, whose [`archive`](Input::archive) it is.
    Folder,
    /// The model is this file in it.
    File(String),
}

pub struct Format {
    /// As it reads within a sentence.
    pub title: &'static str,
    /// The extensions that mark a file as a model among others, in lower case. Not `json` or `bin`, which many have.
    pub extensions: &'static [&'static str],
    recognises: Recognise,
    read: Read,
    has_signature: bool,
    is_preferred: bool,
    is_often_data: bool,
    claims: fn(&[String]) -> Option<Claim>,
    weight_files: Option<WeightFiles>,
}

impl Format {
    const fn new(title: &'static str, extensions: &'static [&'static str], recognises: Recognise, read: Read) -> Self {
        Self {
            title,
            extensions,
            recognises,
            read,
            has_signature: true,
            is_preferred: false,
            is_often_data: false,
            claims: |_| None,
            weight_files: None,
        }
    }

    /// For a format that is told by how its content looks, and so is tried after those that say what they are.
    const fn without_signature(self) -> Self {
        Self { has_signature: false, ..self }
    }

    /// For a format in which inputs and results lie beside many models. Among other files, it counts only if no other does.
    const fn often_data(self) -> Self {
        Self { is_often_data: true, ..self }
    }

    /// For a format whose file is a zip's model even beside others. Releases have opened such zips, so no further
    /// format may have this.
    const fn preferred(self) -> Self {
        Self { is_preferred: true, ..self }
    }

    /// `claims` is given what is directly in a folder. The names of folders end in a slash.
    const fn with_folders(self, claims: fn(&[String]) -> Option<Claim>) -> Self {
        Self { claims, ..self }
    }

    /// For a format whose models refer to files that could be taken for models themselves.
    const fn with_weight_files(self, weight_files: WeightFiles) -> Self {
        Self { weight_files: Some(weight_files), ..self }
    }

    fn of(input: &Input) -> Option<&'static Self> {
        let group = |has_signature| FORMATS.iter().filter(move |format| format.has_signature == has_signature);
        group(true).chain(group(false)).find(|format| (format.recognises)(input))
    }

    /// Whether a file's name ends in one of the extensions, in any letter case, or in that and `.gz`.
    fn names(&self, file: &str) -> bool {
        let file = file.to_ascii_lowercase();
        let file = file.strip_suffix(".gz").unwrap_or(&file);
        self.extensions.iter().any(|extension| file.strip_suffix(extension).is_some_and(|stem| stem.ends_with('.')))
    }
}

/// Whether a file has the extension of a format.
pub fn is_named_as_model(file: &str) -> bool {
    FORMATS.iter().any(|format| format.names(file))
}

/// The formats' titles as part of a sentence, with `conjunction` before the last.
pub fn format_list(conjunction: &str) -> String {
    let titles: Vec<_> = FORMATS.iter().map(|format| format.title).collect();
    let (last, others) = titles.split_last().expect("there are formats");
    format!("{}, {conjunction} {last}", others.join(", "))
}
