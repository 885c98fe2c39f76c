//! The files of runtimes whose models opscope does not read, and the way to a form that it does.

use crate::{Input, ReadError};

const FROM_SOURCE: &str = "open the model that it was converted from, such as an ONNX or TFLite file";

/// What a file is, what to do about it, and how its name may end.
#[derive(Clone, Copy)]
struct Runtime(&'static str, &'static str, &'static [&'static str]);

const EXECUTORCH: Runtime = Runtime(
    "an ExecuTorch program",
    "open the .pt2 file that torch.export.save writes for the same model",
    &[".pte", ".ptd", ".bpte"],
);
const NCNN: Runtime = Runtime("an ncnn model", FROM_SOURCE, &[".param", ".param.bin", ".ncnn.bin"]);
const PADDLE: Runtime =
    Runtime("a Paddle model", "convert it to ONNX with paddle2onnx", &[".pdmodel", ".pdiparams", "__model__"]);
const MNN: Runtime = Runtime("an MNN model", FROM_SOURCE, &[".mnn"]);
const TENSORRT: Runtime =
    Runtime("a TensorRT engine", "open the ONNX file that it was built from", &[".engine", ".trt", ".plan"]);
const COMPILED_CORE_ML: Runtime = Runtime(
    "a compiled Core ML model (.mlmodelc)",
    "open the .mlpackage or .mlmodel that it was compiled from",
    &["coremldata.bin", "model.mil", "model.espresso.net"],
);

impl Runtime {
    fn refusal(self) -> ReadError {
        ReadError::new(format!("this is {}, which opscope does not read", self.0)).with_hint(self.1)
    }
}

/// For a file that says what it is.
pub fn of_content(input: &Input) -> Option<ReadError> {
    let runtime = match input.head() {
        [_, _, _, 0, b'E', b'T', b'0'..=b'9', b'0'..=b'9', ..] => EXECUTORCH,
        [0xdd, 0x85, 0x76, 0, ..] => NCNN,
        [b'p' | b'f', b't', b'r', b't', ..] if !input.is_text() => TENSORRT,
        // Ultralytics puts JSON and its length in front.
        &[a, b, c, 0, b'{', ..] if is_engine_at(input, 4 + u64::from(u32::from_le_bytes([a, b, c, 0]))) => TENSORRT,
        // Paddle Lite has a version of its format, then the optimizer's as text.
        [1 | 2, 0, b'v', b'0'..=b'9', b'.', ..] => PADDLE,
        [0x0a, rest @ ..] if starts_with_first_block(rest) => PADDLE,
        _ => of_text(&input.head_text()?)?,
    };
    Some(runtime.refusal())
}

/// For a file that no reader knows.
pub fn of_unknown(input: &Input) -> Option<ReadError> {
    of_names([input.name()]).or_else(|| is_mnn(input)?.then(|| MNN.refusal()))
}

/// For a folder or an archive, by the paths in it.
pub fn of_members<'a>(mut paths: impl Iterator<Item = &'a str>) -> Option<ReadError> {
    paths.any(|path| path.rsplit('/').next() == Some("coremldata.bin")).then(|| COMPILED_CORE_ML.refusal())
}

/// For files among which there is no model that opscope reads.
pub fn of_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<ReadError> {
    let all = [EXECUTORCH, NCNN, PADDLE, MNN, TENSORRT, COMPILED_CORE_ML];
    let of_name = |name: String| all.into_iter().find(|runtime| runtime.2.iter().any(|end| name.ends_with(end)));
    names.into_iter().map(str::to_ascii_lowercase).find_map(of_name).map(Runtime::refusal)
}

fn of_text(text: &str) -> Option<Runtime> {
    let start: String = text.chars().filter(|letter| !letter.is_whitespace()).take(32).collect();
    match text.split_whitespace().next()? {
        "7767517" => Some(NCNN),
        _ if start.starts_with(r#"{"base_code":{"magic":"pir""#) => Some(PADDLE),
        _ if start.starts_with("program(1.") => Some(COMPILED_CORE_ML),
        _ => None,
    }
}

fn is_engine_at(input: &Input, start: u64) -> bool {
    matches!(&input.read(start..start + 4)[..], b"ptrt" | b"ftrt")
}

/// After its length, Paddle's first block has the index 0 and the parent -1.
fn starts_with_first_block(mut rest: &[u8]) -> bool {
    buffa::encoding::decode_varint(&mut rest).is_ok() && rest.starts_with(b"\x08\x00\x10\xff\xff\xff\xff")
}

/// A FlatBuffer without an identifier, whose root has a list of operators and one of tensors' names in these places.
fn is_mnn(input: &Input) -> Option<bool> {
    const OPERATORS: u64 = 3;
    const TENSOR_NAMES: u64 = 7;
    let word = |at: u64| Some(u32::from_le_bytes(*input.read(at..at + 4).first_chunk()?));
    let follow = |at: u64| Some(at + u64::from(word(at).filter(|&offset| offset > 0)?));
    let root = follow(0)?;
    let places = root.checked_add_signed(-i64::from(word(root)? as i32))?;
    let first_member = |field: u64| {
        let (size, place) = (u64::from(word(places)? as u16), u64::from(word(places + 4 + 2 * field)? as u16));
        let list = follow(root + place).filter(|_| place > 0 && (6 + 2 * field..64).contains(&size))?;
        follow(list + 4).filter(|_| word(list) > Some(0))
    };
    let (operator, name) = (first_member(OPERATORS)?, first_member(TENSOR_NAMES)?);
    let end = name + 4 + u64::from(word(name).filter(|&length| length < 1024)?);
    let text = input.read(name + 4..end + 1);
    Some(word(operator).is_some() && text.split_last().is_some_and(|(&last, text)| last == 0 && !text.contains(&0)))
}
