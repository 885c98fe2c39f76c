//! Each operator's kind, and where its shapes come from.

mod control;
mod elementwise;
mod layers;
mod lists;
mod quantized;
mod selection;
mod tensors;

pub use elementwise::activation;
use opscope_ir::Dim;

use super::schema;
use crate::{
    Definition,
    shapes::{Halt, Inferred, Site, algebra::Dims},
    tflite,
};

pub fn define(name: &str) -> Option<Definition> {
    let families = [
        elementwise::define,
        layers::define,
        tensors::define,
        selection::define,
        control::define,
        lists::define,
        quantized::define,
        only_moves_elements,
    ];
    in_tflite(name).and_then(tflite::builtin_definition).or_else(|| families.iter().find_map(|define| define(name)))
}

/// The families of which it is known at least that they multiply nothing.
fn only_moves_elements(name: &str) -> Option<Definition> {
    const FAMILIES: &[&str] = &[
        "TensorArray",
        "TensorList",
        "Sparse",
        "Ragged",
        "String",
        "Unicode",
        "Decode",
        "Encode",
        "Parse",
        "Table",
        "Scatter",
    ];
    let is_member = FAMILIES.iter().any(|part| name.contains(part)) && !name.contains("Mul") && schema::exists(name);
    is_member.then(|| {
        Definition::other(|site| {
            site.set_random();
            Err(Halt::unknown("the operator has no rule for its shapes"))
        })
    })
}

/// What TFLite calls the operators that it took over with the same operands and attributes.
fn in_tflite(name: &str) -> Option<&'static str> {
    Some(match name {
        "Softmax" => "SOFTMAX",
        "LogSoftmax" => "LOG_SOFTMAX",
        "AddN" | "AccumulateNV2" => "ADD_N",
        "Select" => "SELECT",
        "SelectV2" => "SELECT_V2",
        "Bitcast" => "BITCAST",
        "Reshape" => "RESHAPE",
        "Squeeze" => "SQUEEZE",
        "ExpandDims" => "EXPAND_DIMS",
        "Transpose" | "ConjugateTranspose" => "TRANSPOSE",
        "BroadcastTo" => "BROADCAST_TO",
        "BroadcastArgs" => "BROADCAST_ARGS",
        "Tile" => "TILE",
        "Pack" => "PACK",
        "Unpack" => "UNPACK",
        "Split" => "SPLIT",
        "SplitV" => "SPLIT_V",
        "Pad" | "PadV2" | "MirrorPad" => "PAD",
        "Slice" => "SLICE",
        "StridedSlice" => "STRIDED_SLICE",
        "SpaceToBatchND" => "SPACE_TO_BATCH_ND",
        "BatchToSpaceND" => "BATCH_TO_SPACE_ND",
        "MatrixDiag" => "MATRIX_DIAG",
        "Gather" | "ResourceGather" => "GATHER",
        "GatherNd" | "ResourceGatherNd" => "GATHER_ND",
        "ScatterNd" => "SCATTER_ND",
        "SparseToDense" => "SPARSE_TO_DENSE",
        "Where" => "WHERE",
        "Shape" | "VariableShape" => "SHAPE",
        "Rank" => "RANK",
        "Fill" => "FILL",
        "ZerosLike" => "ZEROS_LIKE",
        "Range" => "RANGE",
        "Mean" => "MEAN",
        "Sum" => "SUM",
        "Prod" => "REDUCE_PROD",
        "Max" => "REDUCE_MAX",
        "Min" => "REDUCE_MIN",
        "Any" | "All" | "ArgMax" | "ArgMin" | "EuclideanNorm" | "ReduceJoin" => "REDUCE_ANY",
        "TopKV2" => "TOPK_V2",
        "Unique" => "UNIQUE",
        "SegmentSum" | "SegmentMean" | "SegmentMax" | "SegmentMin" | "SegmentProd" => "SEGMENT_SUM",
        "UnsortedSegmentSum" => "UNSORTED_SEGMENT_SUM",
        "UnsortedSegmentProd" => "UNSORTED_SEGMENT_PROD",
        "UnsortedSegmentMax" | "UnsortedSegmentMin" => "UNSORTED_SEGMENT_MAX",
        "ResizeBilinear" | "ResizeNearestNeighbor" | "ResizeBicubic" | "ResizeArea" | "ScaleAndTranslate" => {
            "RESIZE_BILINEAR"
        }
        "Multinomial" | "StatelessMultinomial" => "MULTINOMIAL",
        "RandomUniform"
        | "RandomUniformInt"
        | "RandomStandardNormal"
        | "TruncatedNormal"
        | "StatelessRandomUniform"
        | "StatelessRandomUniformV2"
        | "StatelessRandomUniformInt"
        | "StatelessRandomUniformIntV2"
        | "StatelessRandomNormal"
        | "StatelessRandomNormalV2"
        | "StatelessTruncatedNormal"
        | "StatelessTruncatedNormalV2" => "RANDOM_UNIFORM",
        _ => return None,
    })
}

/// An integer attribute, or else its default: savers may strip those that have it.
fn setting(site: &Site, name: &str) -> Inferred<i64> {
    let default = || schema::default(site.name(), name)?.as_int();
    site.int(name).or_else(default).map_or_else(|| site.required_int(name), Ok)
}

/// A stated shape, in which -1 is a length that is left open.
fn stated(lengths: &[i64]) -> Dims {
    lengths.iter().map(|&length| if length < 0 { Dim::UNKNOWN } else { length.into() }).collect()
}

fn scalars(site: &mut Site) -> Inferred {
    site.set_all(&[])
}
