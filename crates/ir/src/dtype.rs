//! Element types.

use std::fmt;

macro_rules! dtypes {
    ($($variant:ident $name:literal $short:literal $bits:literal,)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum DType { $($variant),* }

        impl DType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name as NumPy and ml_dtypes spell it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// The name on an edge, where room is scarce.
            pub fn short_name(self) -> &'static str {
                match self { $(Self::$variant => $short),* }
            }

            /// The stored width of one element; 0 for strings.
            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }
        }
    };
}

dtypes! {
    Bool "bool" "bool" 8,
    Int2 "int2" "i2" 2,
    Int4 "int4" "i4" 4,
    Int8 "int8" "i8" 8,
    Int16 "int16" "i16" 16,
    Int32 "int32" "i32" 32,
    Int64 "int64" "i64" 64,
    Uint2 "uint2" "u2" 2,
    Uint4 "uint4" "u4" 4,
    Uint8 "uint8" "u8" 8,
    Uint16 "uint16" "u16" 16,
    Uint32 "uint32" "u32" 32,
    Uint64 "uint64" "u64" 64,
    Float4E2M1Fn "float4_e2m1fn" "f4e2m1" 4,
    Float6E2M3Fn "float6_e2m3fn" "f6e2m3" 6,
    Float6E3M2Fn "float6_e3m2fn" "f6e3m2" 6,
    Float8E4M3Fn "float8_e4m3fn" "f8e4m3" 8,
    Float8E4M3Fnuz "float8_e4m3fnuz" "f8e4m3uz" 8,
    Float8E5M2 "float8_e5m2" "f8e5m2" 8,
    Float8E5M2Fnuz "float8_e5m2fnuz" "f8e5m2uz" 8,
    Float8E8M0Fnu "float8_e8m0fnu" "f8e8m0" 8,
    Bfloat16 "bfloat16" "bf16" 16,
    Float16 "float16" "f16" 16,
    Float32 "float32" "f32" 32,
    Float64 "float64" "f64" 64,
    Complex32 "complex32" "c32" 32,
    Complex64 "complex64" "c64" 64,
    Complex128 "complex128" "c128" 128,
    String "string" "str" 0,
}

impl DType {
    /// The inverse of [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name().eq_ignore_ascii_case(name))
    }

    /// A type as people and other tools spell it: `float32`, `f32`, `float`, `torch.long`, `boolean`.
    pub fn from_spelling(spelling: &str) -> Option<Self> {
        let name = spelling.trim().rsplit('.').next()?.to_ascii_lowercase();
        let name = match name.as_str() {
            "boolean" => "bool",
            "half" => "float16",
            "float" | "tfloat32" => "float32",
            "double" => "float64",
            "int" => "int32",
            "long" => "int64",
            other => other,
        };
        let squeezed = |name: &str| name.replace('_', "");
        Self::from_name(name).or_else(|| {
            Self::ALL
                .iter()
                .copied()
                .find(|dtype| dtype.short_name() == name || squeezed(dtype.name()) == squeezed(name))
        })
    }

    pub fn is_signed_integer(self) -> bool {
        (Self::Int2..=Self::Int64).contains(&self)
    }

    pub fn is_integer(self) -> bool {
        (Self::Int2..=Self::Uint64).contains(&self)
    }

    pub fn is_float(self) -> bool {
        (Self::Float4E2M1Fn..=Self::Float64).contains(&self)
    }

    pub fn is_complex(self) -> bool {
        (Self::Complex32..=Self::Complex128).contains(&self)
    }

    /// The bytes that `elements` packed elements fill.
    pub fn bytes_for(self, elements: u64) -> u64 {
        u64::try_from((u128::from(elements) * u128::from(self.bits())).div_ceil(8)).unwrap_or(u64::MAX)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
