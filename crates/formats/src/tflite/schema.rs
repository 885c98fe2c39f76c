//! The tables of a TFLite file. Those of operators' options are generated, in `opscope_ops::tflite`.

use crate::flatbuffer::{Blob, Table, tables};

tables! {
    Model {
        0 version: u32,
        1 operator_codes: Vec<OperatorCode<'a>>,
        2 subgraphs: Vec<SubGraph<'a>>,
        3 description: String,
        4 buffers: Vec<Buffer<'a>>,
        6 metadata: Vec<Metadata<'a>>,
        7 signature_defs: Vec<SignatureDef<'a>>,
        8 external_buffer_groups: Vec<ExternalBufferGroup<'a>>,
        9 external_buffers: Vec<ExternalBuffer<'a>>,
    }
    OperatorCode { 0 deprecated_builtin_code: u8, 1 custom_code: String, 2 version: Option<i32>, 3 builtin_code: i32 }
    SubGraph {
        0 tensors: Vec<Tensor<'a>>,
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 operators: Vec<Operator<'a>>,
        4 name: String,
    }
    Operator {
        0 opcode_index: u32,
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 builtin_options_type: u8,
        4 builtin_options: Option<Table<'a>>,
        5 custom_options: Blob<'a>,
        9 large_custom_options_offset: u64,
        10 large_custom_options_size: u64,
        11 builtin_options_2_type: u8,
        12 builtin_options_2: Option<Table<'a>>,
    }
    Tensor {
        0 shape: Vec<i32>,
        1 element_type: u8,
        2 buffer: u32,
        3 name: String,
        4 quantization: Option<QuantizationParameters<'a>>,
        5 is_variable: bool,
        6 sparsity: Option<SparsityParameters<'a>>,
        7 shape_signature: Vec<i32>,
        8 has_rank: bool,
        10 external_buffer: u32,
    }
    QuantizationParameters {
        0 min: Vec<f32>,
        1 max: Vec<f32>,
        2 scale: Vec<f32>,
        3 zero_point: Vec<i64>,
        4 details_type: u8,
        5 details: Option<Table<'a>>,
        6 quantized_dimension: i32,
    }
    BlockwiseQuantization { 0 scales: i32, 1 zero_points: i32, 2 block_size: i32, 3 block_shape: Vec<i32> }
    MultiAxisQuantization { 2 block_size: i32, 3 quantized_dimensions: Vec<i32> }
    SparsityParameters { 0 traversal_order: Vec<i32>, 1 block_map: Vec<i32>, 2 dim_metadata: Vec<DimensionMetadata<'a>> }
    DimensionMetadata {
        0 is_compressed: bool,
        1 dense_size: i32,
        2 array_segments_type: u8,
        3 array_segments: Option<Table<'a>>,
        4 array_indices_type: u8,
        5 array_indices: Option<Table<'a>>,
    }
    Int32Vector { 0 values: Vec<i32> }
    Uint16Vector { 0 values: Vec<u16> }
    Uint8Vector { 0 values: Vec<u8> }
    Buffer { 0 data: Blob<'a>, 1 offset: u64, 2 size: u64 }
    ExternalBufferGroup { 0 name: String }
    ExternalBuffer { 0 id: u32, 1 group: u32, 2 offset: u64, 3 length: u64, 4 packing: String }
    Metadata { 0 name: String, 1 buffer: u32 }
    SignatureDef {
        0 inputs: Vec<TensorMap<'a>>,
        1 outputs: Vec<TensorMap<'a>>,
        2 signature_key: String,
        4 subgraph_index: u32,
    }
    TensorMap { 0 name: String, 1 tensor_index: u32 }
}

/// The tags of `QuantizationParameters.details`.
pub const BLOCKWISE: u8 = 2;
pub const MULTI_AXIS: u8 = 3;

/// The tags of a sparse tensor's lists of indices.
pub const INT32_VECTOR: u8 = 1;
pub const UINT16_VECTOR: u8 = 2;
pub const UINT8_VECTOR: u8 = 3;

// The entry `CONVERSION_METADATA`.
tables! {
    ConversionMetadata { 0 environment: Option<Environment<'a>>, 1 options: Option<ConversionOptions<'a>> }
    Environment { 0 tensorflow_version: String, 2 model_type: i32 }
    ConversionOptions { 0 model_optimization_modes: Vec<i32> }
}

// The entry `TFLITE_METADATA`.
tables! {
    ModelMetadata {
        0 name: String,
        1 description: String,
        2 version: String,
        3 subgraph_metadata: Vec<SubGraphMetadata<'a>>,
        4 author: String,
        5 license: String,
    }
    SubGraphMetadata {
        1 description: String,
        2 input_tensor_metadata: Vec<TensorMetadata<'a>>,
        3 output_tensor_metadata: Vec<TensorMetadata<'a>>,
    }
    TensorMetadata {
        0 name: String,
        1 description: String,
        2 dimension_names: Vec<String>,
        4 process_units: Vec<ProcessUnit<'a>>,
        6 associated_files: Vec<AssociatedFile<'a>>,
    }
    ProcessUnit { 0 options_type: u8, 1 options: Option<Table<'a>> }
    NormalizationOptions { 0 mean: Vec<f32>, 1 std: Vec<f32> }
    AssociatedFile { 0 name: String }
}

/// A tag of `ProcessUnit.options`.
pub const NORMALIZATION: u8 = 1;
