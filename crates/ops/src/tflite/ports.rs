//! The names of each operator's inputs and outputs, which the schema does not give.

use opscope_ir::{Node, Operator, Port, Severity};

use crate::Fault;

/// `LSTM` with the kernel type `BASIC`.
pub const BASIC_LSTM: &str = "BASIC_LSTM";

const GATES: &str = "input_to_input_weights? input_to_forget_weights input_to_cell_weights input_to_output_weights";
const CELL: &str = "recurrent_to_input_weights? recurrent_to_forget_weights recurrent_to_cell_weights \
    recurrent_to_output_weights cell_to_input_weights? cell_to_forget_weights? cell_to_output_weights? \
    input_gate_bias? forget_gate_bias cell_bias output_gate_bias projection_weights? projection_bias?";
const STATES: &str = "activation_state? cell_state?";
const NORMS: &str = "input_layer_norm_coefficients? forget_layer_norm_coefficients? cell_layer_norm_coefficients? \
    output_layer_norm_coefficients?";
const RNN: &str = "weights recurrent_weights bias hidden_state?";

pub fn of(name: &str) -> (Vec<Port>, Vec<Port>) {
    let ports = |words: &str| {
        let port = |word: &str| Port { variadic: word.ends_with('*'), ..Port::new(word.trim_end_matches(['?', '*'])) };
        words.split_whitespace().map(port).collect()
    };
    signature(name).map(|(inputs, outputs)| (ports(&inputs), ports(outputs))).unwrap_or_default()
}

/// Inputs that a node lacks, and more inputs or outputs than its operator has.
pub fn faults(operator: &Operator, node: &Node) -> Vec<Fault> {
    let is_basic = operator.name == "LSTM" && node.attribute("kernel_type").and_then(|it| it.as_str()) == Some("BASIC");
    let Some((inputs, outputs)) = signature(if is_basic { BASIC_LSTM } else { &operator.name }) else {
        return Vec::new();
    };
    let mut predicates = Vec::new();
    for (side, words, slots) in [("input", &*inputs, &node.inputs), ("output", outputs, &node.outputs)] {
        let count = words.split_whitespace().count();
        if !words.ends_with('*') && slots.iter().skip(count).any(Option::is_some) {
            predicates.push(format!("has {} {side}s, but takes at most {count}", slots.len()));
        }
        let required = words.split_whitespace().enumerate().filter(|(_, word)| !word.ends_with(['?', '*']));
        let lacking = required.filter(|&(slot, _)| slots.get(slot).copied().flatten().is_none());
        predicates.extend(lacking.map(|(_, word)| format!("lacks its {side} {word}")));
    }
    predicates.into_iter().map(|predicate| Fault { severity: Severity::Error, predicate }).collect()
}

/// A port ends in `?` if it may be left out, and in `*` if it takes any number of values.
fn signature(name: &str) -> Option<(String, &'static str)> {
    let each_way = |words: &str| {
        let way = |prefix| words.split_whitespace().map(move |word| format!("{prefix}_{word} "));
        way("fw").chain(way("bw")).collect::<String>()
    };
    Some(match name {
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => (format!("input {GATES} {CELL} {STATES} {NORMS}"), "output"),
        "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN" => (format!("input {RNN}"), "output"),
        "BIDIRECTIONAL_SEQUENCE_LSTM" => {
            let auxiliary = GATES.split(' ').map(|gate| format!("aux_{}? ", gate.trim_end_matches('?')));
            let (cells, auxiliary) = (each_way(&format!("{GATES} {CELL}")), each_way(&auxiliary.collect::<String>()));
            (format!("input {cells} {} aux_input? {auxiliary}", each_way(STATES)), "fw_output bw_output?")
        }
        "BIDIRECTIONAL_SEQUENCE_RNN" => {
            (format!("input {} aux_input? {}", each_way(RNN), each_way("aux_weights?")), "fw_output bw_output?")
        }
        _ => (inputs(name)?.to_owned(), outputs(name)),
    })
}

fn inputs(name: &str) -> Option<&'static str> {
    Some(match name {
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "CONV_3D" | "Convolution2DTransposeBias" => "input filter bias?",
        "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE" => "output_shape filter input bias?",
        "FULLY_CONNECTED" => "input weights bias?",
        "BATCH_MATMUL" => "x y",
        "SVDF" => "input feature_weights time_weights bias? activation_state?",
        BASIC_LSTM => "input previous_activation? weights bias previous_state?",
        "PRELU" => "input alpha",
        "ADD" | "SUB" | "MUL" | "DIV" | "POW" | "FLOOR_DIV" | "FLOOR_MOD" | "MAXIMUM" | "MINIMUM"
        | "SQUARED_DIFFERENCE" | "EQUAL" | "NOT_EQUAL" | "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL"
        | "LOGICAL_AND" | "LOGICAL_OR" | "BITWISE_XOR" | "RIGHT_SHIFT" | "BROADCAST_ARGS" => "lhs rhs",
        "ATAN2" => "y x",
        "SELECT" | "SELECT_V2" => "condition x y",
        "ADD_N" | "CONCATENATION" | "PACK" | "CONCAT_EMBEDDINGS" | "WHILE" | "CALL" => "inputs*",
        "IF" => "condition inputs*",
        "MEAN" | "SUM" | "REDUCE_PROD" | "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_ANY" | "REDUCE_ALL" | "REVERSE_V2" => {
            "input axes"
        }
        "ARG_MAX" | "ARG_MIN" | "CUMSUM" | "EXPAND_DIMS" => "input axis",
        "TOPK_V2" => "input k",
        "SEGMENT_SUM" => "input segment_ids",
        "UNSORTED_SEGMENT_PROD" | "UNSORTED_SEGMENT_MAX" | "UNSORTED_SEGMENT_MIN" | "UNSORTED_SEGMENT_SUM" => {
            "input segment_ids num_segments"
        }
        "REDUCE_WINDOW" => "input init_value window_shape window_strides window_dilations",
        "RESHAPE" => "input shape?",
        "BROADCAST_TO" => "input shape",
        "TRANSPOSE" => "input perm",
        "TILE" => "input multiples",
        "SPLIT" => "axis input",
        "SPLIT_V" => "input size_splits axis",
        "SLICE" => "input begin size",
        "STRIDED_SLICE" => "input begin end strides",
        "DYNAMIC_UPDATE_SLICE" => "input update start_indices",
        "PAD" | "PADV2" => "input paddings constant_values?",
        "MIRROR_PAD" => "input paddings",
        "DILATE" => "input dilations padding_value",
        "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR" => "input size",
        "SPACE_TO_BATCH_ND" => "input block_shape paddings",
        "BATCH_TO_SPACE_ND" => "input block_shape crops",
        "REVERSE_SEQUENCE" => "input seq_lengths",
        "MATRIX_SET_DIAG" => "input diagonal",
        "GATHER" | "GATHER_ND" => "params indices",
        "SCATTER_ND" => "indices updates shape",
        "SPARSE_TO_DENSE" => "indices output_shape values default_value",
        "ONE_HOT" => "indices depth on_value off_value",
        "EMBEDDING_LOOKUP" => "ids table",
        "EMBEDDING_LOOKUP_SPARSE" => "ids indices dense_shape weights table",
        "LSH_PROJECTION" => "hash input weights?",
        "FILL" => "shape value",
        "RANGE" => "start limit delta",
        "RANDOM_UNIFORM" | "RANDOM_STANDARD_NORMAL" => "shape",
        "MULTINOMIAL" => "logits num_samples",
        "RFFT2D" => "input fft_length",
        "NON_MAX_SUPPRESSION_V4" => "boxes scores max_output_size iou_threshold score_threshold",
        "NON_MAX_SUPPRESSION_V5" => "boxes scores max_output_size iou_threshold score_threshold soft_nms_sigma",
        "HASHTABLE" | "VAR_HANDLE" | "CALL_ONCE" | "STABLEHLO_IOTA" => "",
        "HASHTABLE_LOOKUP" => "lookups keys values",
        "HASHTABLE_FIND" => "table keys default_value",
        "HASHTABLE_IMPORT" => "table keys values",
        "HASHTABLE_SIZE" => "table",
        "READ_VARIABLE" => "resource",
        "ASSIGN_VARIABLE" => "resource value",
        "TFLite_Detection_PostProcess" => "box_encodings class_predictions anchors",
        "MaxUnpooling2D" => "input indices",
        "Mfcc" => "spectrogram sample_rate",
        "AVERAGE_POOL_2D"
        | "MAX_POOL_2D"
        | "L2_POOL_2D"
        | "L2_NORMALIZATION"
        | "LOCAL_RESPONSE_NORMALIZATION"
        | "SOFTMAX"
        | "LOG_SOFTMAX"
        | "LOGISTIC"
        | "TANH"
        | "RELU"
        | "RELU6"
        | "RELU_N1_TO_1"
        | "RELU_0_TO_1"
        | "LEAKY_RELU"
        | "ELU"
        | "GELU"
        | "HARD_SWISH"
        | "ABS"
        | "NEG"
        | "SIGN"
        | "CEIL"
        | "FLOOR"
        | "ROUND"
        | "EXP"
        | "LOG"
        | "SIN"
        | "COS"
        | "SQRT"
        | "RSQRT"
        | "SQUARE"
        | "LOGICAL_NOT"
        | "REAL"
        | "IMAG"
        | "COMPLEX_ABS"
        | "CAST"
        | "BITCAST"
        | "QUANTIZE"
        | "DEQUANTIZE"
        | "FAKE_QUANT"
        | "DENSIFY"
        | "BUCKETIZE"
        | "SHAPE"
        | "RANK"
        | "ZEROS_LIKE"
        | "SQUEEZE"
        | "UNPACK"
        | "SPACE_TO_DEPTH"
        | "DEPTH_TO_SPACE"
        | "MATRIX_DIAG"
        | "UNIQUE"
        | "WHERE"
        | "SKIP_GRAM"
        | "AudioSpectrogram"
        | "MaxPoolingWithArgmax2D" => "input",
        _ => return stablehlo_inputs(name.strip_prefix("STABLEHLO_")?),
    })
}

fn stablehlo_inputs(name: &str) -> Option<&'static str> {
    Some(match name {
        "ADD" | "SUBTRACT" | "MULTIPLY" | "DIVIDE" | "REMAINDER" | "POWER" | "MAXIMUM" | "MINIMUM" | "AND" | "OR"
        | "SHIFT_LEFT" | "COMPARE" | "CONVOLUTION" | "DOT_GENERAL" => "lhs rhs",
        "ABS" | "NEGATE" | "FLOOR" | "EXPONENTIAL" | "LOG" | "COSINE" | "RSQRT" | "CBRT" | "LOGISTIC" | "TANH"
        | "CONVERT" | "RESHAPE" | "BROADCAST_IN_DIM" | "TRANSPOSE" | "SLICE" => "operand",
        "CLAMP" => "min operand max",
        "SELECT" => "pred on_true on_false",
        "PAD" => "operand padding_value",
        "GATHER" => "operand start_indices",
        "DYNAMIC_SLICE" => "operand start_indices*",
        "DYNAMIC_UPDATE_SLICE" => "operand update start_indices*",
        "RNG_BIT_GENERATOR" => "initial_state",
        "CASE" => "index inputs*",
        "CONCATENATE" | "REDUCE" | "REDUCE_WINDOW" | "SCATTER" | "SORT" | "WHILE" | "COMPOSITE" | "CUSTOM_CALL" => {
            "inputs*"
        }
        _ => return None,
    })
}

fn outputs(name: &str) -> &'static str {
    match name {
        "ASSIGN_VARIABLE" | "CALL_ONCE" | "HASHTABLE_IMPORT" => "",
        "SPLIT"
        | "SPLIT_V"
        | "UNPACK"
        | "IF"
        | "WHILE"
        | "CALL"
        | "STABLEHLO_REDUCE"
        | "STABLEHLO_REDUCE_WINDOW"
        | "STABLEHLO_SCATTER"
        | "STABLEHLO_SORT"
        | "STABLEHLO_WHILE"
        | "STABLEHLO_CASE"
        | "STABLEHLO_COMPOSITE"
        | "STABLEHLO_CUSTOM_CALL" => "outputs*",
        "FULLY_CONNECTED" => "output shuffled_input?",
        BASIC_LSTM => "activation state concat_temp activation_temp",
        "TOPK_V2" | "UNIQUE" | "MaxPoolingWithArgmax2D" => "values indices",
        "HASHTABLE_LOOKUP" => "values hits",
        "NON_MAX_SUPPRESSION_V4" => "selected_indices valid_outputs",
        "NON_MAX_SUPPRESSION_V5" => "selected_indices selected_scores valid_outputs",
        "STABLEHLO_RNG_BIT_GENERATOR" => "state output",
        "TFLite_Detection_PostProcess" => "boxes classes scores count",
        _ => "output",
    }
}
