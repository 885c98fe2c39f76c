//! The numbers of the fields that are read, by message. `fields.tsv` has their names for the text form.

macro_rules! messages {
    ($($message:ident { $($field:ident = $number:literal),* })*) => {
        $(pub mod $message { $(pub const $field: u32 = $number;)* })*
    };
}

messages! {
    saved_model { META_GRAPHS = 2 }
    meta_graph { INFO = 1, GRAPH = 2, COLLECTIONS = 4, SIGNATURES = 5, ASSETS = 6, OBJECTS = 7 }
    meta_info { TAGS = 4, VERSION = 5 }
    asset { FILENAME = 2 }
    collection { BYTES_LIST = 2, VALUE = 1 }
    variable { NAME = 1 }
    signature { INPUTS = 1, OUTPUTS = 2, METHOD = 3 }
    tensor_info { NAME = 1, SHAPE = 3, SPARSE = 4, COMPOSITE = 5, COMPONENTS = 2 }
    graph { NODES = 1, LIBRARY = 2, VERSIONS = 4, PRODUCER = 1 }
    library { FUNCTIONS = 1 }
    function { SIGNATURE = 1, NODES = 3, RESULTS = 4, ATTRIBUTES = 5, EFFECTS = 6 }
    operator { NAME = 1, INPUTS = 2, OUTPUTS = 3 }
    argument { NAME = 1, TYPE = 3 }
    node { NAME = 1, OP = 2, INPUTS = 3, DEVICE = 4, ATTRIBUTES = 5 }
    attribute { LIST = 1, TEXT = 2, INT = 3, FLOAT = 4, BOOL = 5, TYPE = 6, SHAPE = 7, TENSOR = 8, PLACEHOLDER = 9, FUNCTION = 10 }
    list { FUNCTIONS = 9 }
    named_function { NAME = 1, ATTRIBUTES = 2 }
    shape { DIMS = 2, UNKNOWN_RANK = 3, SIZE = 1 }
    tensor { DTYPE = 1, SHAPE = 2, CONTENT = 4, FLOATS = 5, DOUBLES = 6, INTS = 7, STRINGS = 8, COMPLEX64S = 9, INT64S = 10, BOOLS = 11, COMPLEX128S = 12, HALVES = 13, UINT32S = 16, UINT64S = 17, FLOAT8S = 18 }
    objects { NODES = 1, TRACES = 2 }
    object { CHILDREN = 1, FUNCTION = 6, VARIABLE = 7, TRACE = 8, CONSTANT = 9, NAMES = 1 }
    child { ID = 1, NAME = 2 }
    saved_variable { TRAINABLE = 3, NAME = 6 }
    trace { BOUND_INPUTS = 2, ARGUMENTS = 3 }
    structure { BOOL = 14, TUPLE = 52, DICT = 53, VALUES = 1 }
    bundle { SHARDS = 1, ENDIANNESS = 2 }
    bundle_entry { DTYPE = 1, SHAPE = 2, SHARD = 3, OFFSET = 4, SIZE = 5, SLICES = 7 }
    checkpoint { OBJECTS = 1, ATTRIBUTES = 2, FULL_NAME = 2, KEY = 3 }
}
