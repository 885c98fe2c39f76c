//! The colour of each operator's card.

use opscope_ir::{Category, Kind};

pub fn of(name: &str, kind: Kind) -> Category {
    match name.strip_prefix("STABLEHLO_").unwrap_or(name) {
        "LSH_PROJECTION" | "EMBEDDING_LOOKUP_SPARSE" | "CONCAT_EMBEDDINGS" => Category::Layer,
        "REDUCE_WINDOW" | "MaxUnpooling2D" => Category::Pool,
        "CUMSUM" | "SEGMENT_SUM" | "SORT" | "UNIQUE" | "REDUCE" => Category::Reduction,
        _ if name.starts_with("UNSORTED_SEGMENT") || name.starts_with("NON_MAX") => Category::Reduction,
        "ADD_N" | "REAL" | "IMAG" | "COMPLEX_ABS" | "RFFT2D" | "BUCKETIZE" | "COMPARE" | "SELECT" => Category::Math,
        "BROADCAST_ARGS" => Category::Shape,
        "SPACE_TO_DEPTH" | "DEPTH_TO_SPACE" | "SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND" | "GATHER_ND"
        | "SCATTER_ND" | "SCATTER" | "REVERSE_V2" | "REVERSE_SEQUENCE" | "SPARSE_TO_DENSE" | "ONE_HOT" | "WHERE"
        | "BITCAST" | "MATRIX_DIAG" | "MATRIX_SET_DIAG" | "DENSIFY" => Category::Transform,
        "DYNAMIC_UPDATE_SLICE" | "DILATE" => Category::Tensor,
        "SKIP_GRAM" | "VAR_HANDLE" => Category::Data,
        _ if name.starts_with("HASHTABLE") || name.starts_with("TensorList") => Category::Data,
        "IOTA" => Category::Constant,
        // Variables carry values from run to run, as a loop does from pass to pass.
        "CALL_ONCE" | "CASE" | "READ_VARIABLE" | "ASSIGN_VARIABLE" => Category::Control,
        "CUSTOM" | "CUSTOM_CALL" | "DELEGATE" => Category::Custom,
        _ => kind.category(),
    }
}
