//! Numbers, shapes and tensors, mostly plausible and sometimes extreme.

use arbitrary::Unstructured;
use serde_json::{Value, json};

const EXTREMES: &[i64] =
    &[i64::MAX, i64::MIN, i64::MAX - 1, i64::MIN + 1, 1 << 62, 1 << 32, i32::MAX as i64, -(1 << 31), 100_000, 65, -65];

const WORDS: &str = "SAME_UPPER SAME_LOWER VALID NOTSET constant reflect wrap bidirectional not_larger not_smaller \
    stretch tf_crop_and_resize none mean sum same valid reduced complete r floor trunc ij xy ij,jk->ik ...ii->...i \
    i...,...j a,a,a-> ->, GROUPED_QKV TF linear half_pixel é";

pub struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(Unstructured::new(input))
    }

    /// From then on, every choice is the first.
    pub fn are_used_up(&self) -> bool {
        self.0.is_empty()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).unwrap_or(0)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    pub fn list(&mut self, item: impl Fn(&mut Self) -> Value) -> Vec<Value> {
        let length = self.among(&[1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 4, 0, 5, 6, 8]);
        (0..length).map(|_| item(self)).collect()
    }

    pub fn integer(&mut self) -> Value {
        let plausible = [1, 1, 1, 1, 0, 0, 0, 2, 2, 2, 3, 4, -1, -1, -2, -3, 6, 7];
        if self.one_in(6) { self.among(EXTREMES) } else { self.among(&plausible) }.into()
    }

    pub fn float(&mut self) -> Value {
        match self.one_in(8) {
            true => json!({"float": self.among(&["nan", "inf", "-inf"])}),
            false => self.among(&[1.0, 2.0, 0.5, 0.0, -1.0, 0.3, 1e-30, 9.3e18, -9.3e18, 3e38]).into(),
        }
    }

    pub fn word(&mut self) -> Value {
        self.among(&WORDS.split(' ').collect::<Vec<_>>()).into()
    }

    pub fn dtype(&mut self) -> &'static str {
        let rare = ["int64", "int32", "bool", "uint8", "float16", "complex64", "int4", "string"];
        if self.one_in(3) { self.among(&rare) } else { "float32" }
    }

    pub fn shape(&mut self) -> Value {
        if self.one_in(16) { Value::Null } else { self.list(Self::length).into() }
    }

    fn length(&mut self) -> Value {
        match self.below(16) {
            0..11 => self.among(&[4, 4, 4, 4, 2, 2, 1, 1, 3, 0]).into(),
            11..13 => self.among(&["n", "m", "n + 1", "n * m", "n // 2", "4611686018427387904 * n", "1 - n"]).into(),
            13 => Value::Null,
            _ => self.among(EXTREMES).saturating_abs().into(),
        }
    }

    /// A number or a list of them.
    pub fn tensor(&mut self) -> Value {
        let (dtype, mut data) = match self.below(8) {
            0..5 => ("int64", self.list(Self::integer)),
            5 => ("bool", self.list(|choices| choices.one_in(2).into())),
            _ => {
                ("float32", self.list(Self::float).into_iter().map(|x| x.get("float").cloned().unwrap_or(x)).collect())
            }
        };
        let shape = match self.below(8) {
            0..3 if !data.is_empty() => Vec::new(),
            3 => vec![1, data.len()],
            _ => vec![data.len()],
        };
        data.truncate(shape.iter().product());
        json!({"dtype": dtype, "shape": shape, "data": data})
    }

    /// A value of any type, for where another is expected.
    pub fn anything(&mut self) -> Value {
        match self.below(7) {
            0 => self.integer(),
            1 => self.float(),
            2 => self.word(),
            3 => self.list(Self::integer).into(),
            4 => self.list(Self::float).into(),
            5 => json!({"tensor": self.tensor()}),
            _ => Value::Null,
        }
    }
}
