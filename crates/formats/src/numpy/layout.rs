//! NumPy's element types and orders, as tensors have them.

use opscope_ir::{DType, Data, Lender, Source, Tensor};

#[derive(Clone, Copy)]
pub struct ElementType {
    pub dtype: DType,
    pub is_big_endian: bool,
}

pub struct Layout {
    pub dtype: DType,
    pub dims: Vec<u64>,
    pub is_column_major: bool,
}

impl ElementType {
    /// A code such as `<f4`. `None` for strings, records, dates, objects and long doubles.
    pub fn parse(code: &str) -> Option<Self> {
        let (family, bytes) = code.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1)?;
        let bits = u32::from(bytes.parse::<u8>().ok()?) * 8;
        let name = match family {
            "b" => "bool".to_owned(),
            "i" => format!("int{bits}"),
            "u" => format!("uint{bits}"),
            "f" => format!("float{bits}"),
            "c" => format!("complex{bits}"),
            _ => return None,
        };
        Some(Self { dtype: DType::from_name(&name)?, is_big_endian: code.starts_with('>') })
    }

    /// Big-endian elements are turned round as they are read.
    pub fn little_endian(self, source: Source) -> Source {
        let (true, Ok(size)) = (self.is_big_endian, source.size()) else { return source };
        let width = self.dtype.bits() / if self.dtype.is_complex() { 16 } else { 8 };
        let read = move |elements| {
            let mut bytes = source.read_part(elements).map_err(|error| error.to_string())?.to_vec();
            bytes.chunks_mut(width as usize).for_each(<[u8]>::reverse);
            Ok(bytes)
        };
        Source::Lent(Lender::new(read), 0..size)
    }
}

impl Layout {
    pub fn tensor(self, source: Source) -> Tensor {
        let absent = Tensor::without_data(self.dtype, self.dims, "its data does not fill its shape");
        let data = match source.size() {
            Ok(size) if size != absent.byte_size() => return absent,
            Ok(_) if self.is_column_major && absent.dims.len() > 1 => {
                let step = |step: &mut u64, &dim| Some(std::mem::replace(step, step.saturating_mul(dim)));
                Data::Strided { source, offset: 0, strides: absent.dims.iter().scan(1, step).collect() }
            }
            _ => Data::Raw(source),
        };
        Tensor { data, ..absent }
    }
}
