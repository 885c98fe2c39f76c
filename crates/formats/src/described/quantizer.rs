//! The tensors that a quantizer stores for a matrix, for a `config.json` that comes without them.

use opscope_ir::{DType, Packing};
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::{Doubt, Known, architecture::Architecture, families::Layout, weights::without_prefixes};

/// Each library's name for the list of modules that it leaves as they are.
const EXEMPTIONS: &[&str] = &["modules_to_not_convert", "llm_int8_skip_modules", "ignored_layers"];
/// Settings that treat some modules differently in another way.
const IRREGULAR: &[&str] = &["dynamic", "lm_head", "modules_in_block_to_quantize", "modules_to_convert", "scale_fmt"];

const MXFP4_BLOCK: u64 = 32;
const BITSANDBYTES_BLOCK: u64 = 64;
const BITSANDBYTES_NESTED_BLOCK: u64 = 256;

pub struct Quantizer {
    method: Method,
    /// Parts of paths, perhaps with `*` for the number of a layer.
    exempt: FxHashSet<String>,
}

#[derive(Clone, Copy)]
enum Method {
    Mxfp4,
    /// Without blocks, a matrix has one scale.
    Fp8 {
        block: Option<[u64; 2]>,
    },
    /// AWQ, or GPTQ, which also stores the group of each input. Without a group's size, a row is one group.
    Grouped {
        bits: u32,
        group: Option<u64>,
        is_indexed: bool,
    },
    Bitsandbytes4 {
        is_nested: bool,
    },
    Bitsandbytes8,
}

/// The ending of a tensor's name, its type and its length.
type Companion = (&'static str, DType, u64);

impl Quantizer {
    pub fn new(stated: &Value, architecture: &Architecture) -> Known<Self> {
        let refusal = |reason: &str| Err(Doubt(reason.to_owned()));
        let method = Method::new(stated)?;
        let is_set = |key: &&&str| match &stated[**key] {
            Value::Null | Value::Bool(false) => false,
            Value::Object(members) => !members.is_empty(),
            other => other != "float",
        };
        if let Some(key) = IRREGULAR.iter().find(is_set) {
            return refusal(&format!("opscope does not model its '{key}'"));
        }
        let family = architecture.family;
        let suits = match (method, &family.mixture) {
            (Method::Mxfp4, mixture) => mixture.as_ref().is_some_and(|mixture| mixture.is_clamped),
            (Method::Bitsandbytes4 { .. } | Method::Bitsandbytes8, Some(_)) => false,
            (_, Some(mixture)) => !mixture.is_clamped,
            (_, None) => family.layout == Layout::Llama,
        };
        if !suits {
            return refusal(&format!("it does not tell which weights of {} are converted", family.stem));
        }
        let lists: Vec<_> = EXEMPTIONS.iter().map(|key| &stated[*key]).filter(|list| !list.is_null()).collect();
        let patterns = |list: &&Value| list.as_array()?.iter().map(pattern).collect::<Option<Vec<_>>>();
        let Some(exempt) = lists.iter().map(patterns).collect::<Option<Vec<_>>>() else {
            return refusal("opscope cannot follow its list of modules that are not converted");
        };
        let exempt: FxHashSet<_> = exempt.into_iter().flatten().collect();
        // With these methods, some versions of `transformers` spare the head only if there is no list.
        let may_convert_head = !matches!(method, Method::Mxfp4 | Method::Grouped { .. }) && !lists.is_empty();
        if may_convert_head && !architecture.is_tied && !exempt.contains("lm_head") {
            return refusal("it does not tell whether 'lm_head' is converted");
        }
        Ok(Self { method, exempt })
    }

    /// What the method's kernels usually compute in.
    pub fn usual_dtype(&self) -> DType {
        if matches!(self.method, Method::Mxfp4 | Method::Fp8 { .. }) { DType::Bfloat16 } else { DType::Float16 }
    }

    /// The codes of a layer's matrix or stack of matrices, and what comes with them. `None` if it is not converted.
    pub fn convert(&self, path: &str, dims: &[u64]) -> Option<(Packing, Vec<Companion>)> {
        let (stack, outputs, inputs) = match *dims {
            [outputs, inputs] if outputs > 1 && !matches!(self.method, Method::Mxfp4) => (1, outputs, inputs),
            [stack, outputs, inputs] => (stack, outputs, inputs),
            _ => return None,
        };
        if self.spares(path) {
            return None;
        }
        let in_all = |rows: u64, columns: u64| stack.saturating_mul(rows).saturating_mul(columns);
        let packing = |code| Packing::new(code, dims.to_vec());
        Some(match self.method {
            Method::Mxfp4 => {
                let scales = in_all(outputs.div_ceil(MXFP4_BLOCK), inputs);
                (packing(DType::Float4E2M1Fn), vec![("scales", DType::Uint8, scales)])
            }
            Method::Fp8 { block } => {
                let [rows, columns] = block.unwrap_or([outputs, inputs]);
                let scales = in_all(outputs.div_ceil(rows), inputs.div_ceil(columns));
                (packing(DType::Float8E4M3Fn), vec![("scales", DType::Float32, scales)])
            }
            Method::Grouped { bits, group, is_indexed } => {
                let groups = in_all(outputs, inputs.div_ceil(group.unwrap_or(inputs)));
                let words = groups.saturating_mul(bits.into()).div_ceil(32);
                let mut companions = vec![("scales", DType::Float16, groups), ("qzeros", DType::Int32, words)];
                companions.extend(is_indexed.then(|| ("g_idx", DType::Int32, in_all(1, inputs))));
                (Packing { bits, row_bits: inputs.saturating_mul(bits.into()), ..packing(DType::Uint8) }, companions)
            }
            Method::Bitsandbytes4 { is_nested } => {
                let blocks = in_all(outputs, inputs).div_ceil(BITSANDBYTES_BLOCK);
                let scale = if is_nested { DType::Uint8 } else { DType::Float32 };
                let mut companions = vec![("absmax", scale, blocks), ("quant_map", DType::Float32, 1 << 4)];
                if is_nested {
                    companions.push(("nested_absmax", DType::Float32, blocks.div_ceil(BITSANDBYTES_NESTED_BLOCK)));
                    companions.push(("nested_quant_map", DType::Float32, 1 << 8));
                }
                (packing(DType::Uint4), companions)
            }
            Method::Bitsandbytes8 => (packing(DType::Int8), vec![("SCB", DType::Float32, outputs)]),
        })
    }

    fn spares(&self, path: &str) -> bool {
        let ["layers", number, ref within @ ..] = without_prefixes(path).split('.').collect::<Vec<_>>()[..] else {
            return true;
        };
        [number, "*"].into_iter().any(|number| {
            let steps = [&["layers", number], within].concat();
            let mut runs = (1..=steps.len()).flat_map(|length| steps.windows(length));
            runs.any(|run| self.exempt.contains(&run.join(".")))
        })
    }
}

impl Method {
    fn new(stated: &Value) -> Known<Self> {
        let word = |key: &str| stated[key].as_str().map(str::to_ascii_lowercase);
        let is_on = |key: &str| stated[key] == true;
        let size = |value: &Value| value.as_u64().filter(|&size| size > 0);
        let grouped = |is_indexed| {
            let bits = stated["bits"].as_u64().filter(|bits| (2..=8).contains(bits))? as u32;
            let group = if stated["group_size"] == -1 { None } else { Some(size(&stated["group_size"])?) };
            Some(Self::Grouped { bits, group, is_indexed })
        };
        let name = word("quant_method").ok_or_else(|| Doubt("it names no 'quant_method'".to_owned()))?;
        let layout = ["checkpoint_format", "version", "format"].into_iter().find_map(word);
        let method = match (name.as_str(), layout.as_deref()) {
            ("mxfp4", _) => Some(Self::Mxfp4),
            ("fp8", _) => match &stated["weight_block_size"] {
                Value::Null => Some(Self::Fp8 { block: None }),
                block => size(&block[0]).zip(size(&block[1])).map(|block| Self::Fp8 { block: Some(block.into()) }),
            },
            ("awq", None | Some("gemm")) if stated["zero_point"] != false => grouped(false),
            ("gptq", None | Some("gptq" | "gptq_v2")) => grouped(true),
            ("bitsandbytes", _) if is_on("load_in_4bit") => {
                Some(Self::Bitsandbytes4 { is_nested: is_on("bnb_4bit_use_double_quant") })
            }
            ("bitsandbytes", _) if is_on("load_in_8bit") && !is_on("llm_int8_has_fp16_weight") => {
                Some(Self::Bitsandbytes8)
            }
            _ => None,
        };
        method.ok_or_else(|| Doubt(format!("opscope cannot work out the tensors of '{name}' from these settings")))
    }
}

/// `None` for a regular expression, and for a part of the experts, which are one tensor here.
fn pattern(entry: &Value) -> Option<String> {
    let text = entry.as_str()?.trim_start_matches("*.").trim_end_matches(".*").replace("block_sparse_moe", "mlp");
    let text = without_prefixes(&text);
    let is_plain = text.replace("layers.*", "").chars().all(|it| it.is_ascii_alphanumeric() || "._".contains(it));
    (is_plain && !text.split('.').rev().skip(1).any(|step| step == "experts")).then(|| text.to_owned())
}
