//! Every limit on input, in one place. `docs/reference/limits.md` states them for users.

/// How deep bodies, types, modules and other nested structures may go.
pub const NESTING: usize = 200;

/// How many operators a model may have, also after its functions are inlined.
pub const OPERATORS: usize = 10_000_000;

/// How many bytes all the compressed data in a file may unpack to.
pub const UNPACKED_BYTES: u64 = 4 << 30;

/// How many bytes of names, attributes and notes the inlining of a model's functions may copy.
pub const INLINED_BYTES: usize = 1 << 30;

/// How many bytes a file that is dropped on the viewer may have.
pub const UPLOAD_BYTES: u64 = 4 << 30;

/// How many redirects a request may follow.
pub const REDIRECTS: usize = 10;

/// How many bytes are downloaded from a server that does not state the file's size.
pub const UNSIZED_DOWNLOAD_BYTES: u64 = 4 << 30;

/// How many bytes the hub's list of a repository's files may have.
pub const LISTING_BYTES: u64 = 64 << 20;

/// How many archives may be wrapped around a model.
pub const CONTAINERS: usize = 4;

/// How many levels below a folder a model is looked for. Two reach the snapshots of a Hugging Face cache.
pub const FOLDER_LEVELS: usize = 2;

/// How many files and folders a model that is a folder may have.
pub const FOLDER_MEMBERS: usize = 1_000_000;

/// How many symbols and operations one length's formula may have. A longer one counts as unknown.
pub const FORMULA_SIZE: usize = 256;

/// How many axes a tensor, or operands an `Einsum`, may have for shape inference to look at it.
pub const RANK: usize = 64;

/// How deep the sequences, tuples and optionals that operators build may nest. A deeper type counts as unknown.
pub const INFERRED_NESTING: usize = 8;

/// How many operators shape inference may visit again, for further calls of a function and passes over a loop.
pub const REVISITS: usize = 2_000_000;

/// How many bytes the header of a safetensors file may have, as that format says.
pub const SAFETENSORS_HEADER_BYTES: u64 = 100_000_000;

/// How many tensors a GGUF model may have, in all its parts.
pub const GGUF_TENSORS: usize = 1_000_000;

/// How many values of a GGUF file's metadata may be read, and how many strings one list may have.
pub const GGUF_VALUES: usize = 5_000_000;

/// How many bytes of keys, names and other text may be read from the header of a GGUF file.
pub const GGUF_TEXT_BYTES: u64 = 256 << 20;

/// How deep the lists in a GGUF file's metadata may nest.
pub const GGUF_LIST_NESTING: usize = 16;

/// How many bytes a `config.json` may have.
pub const CONFIG_BYTES: u64 = 16 << 20;

/// How many groups and arrays an HDF5 file may have.
pub const HDF5_OBJECTS: usize = 1_000_000;

/// How many bytes the configuration of a Keras model may have.
pub const KERAS_CONFIG_BYTES: u64 = 256 << 20;

/// How many layers the description of an architecture may have.
pub const DESCRIBED_LAYERS: i64 = 2048;

/// How large any other size in such a description may be.
pub const DESCRIBED_SIZE: i64 = 1 << 24;

/// The largest tensor whose values the graph's JSON keeps: enough for the shapes, axes and scales that inference reads.
pub const JSON_ELEMENTS: u64 = 256;

/// How many elements of a matrix `diff` holds at once, to compare it with a converter's transposed copy.
pub const REARRANGED_ELEMENTS: u64 = 1 << 27;

/// How many instructions a pickle may have.
pub const PICKLE_INSTRUCTIONS: usize = 50_000_000;

/// How many steps it may take to unfold `bytes` of pickles or TorchScript, whose parts can be used many times over.
pub fn unfolding_steps(bytes: usize) -> usize {
    bytes.saturating_mul(64).saturating_add(2_000_000).min(200_000_000)
}

/// How many bytes of tables, names and lists may be read from a FlatBuffer of `bytes`, which can share them.
pub fn flatbuffer_bytes(bytes: usize) -> usize {
    bytes.saturating_mul(16).saturating_add(8 << 20)
}

/// How many bytes the index of a TensorFlow checkpoint may unpack to, if it has `bytes`.
pub fn bundle_index_bytes(bytes: usize) -> usize {
    bytes.saturating_mul(64).saturating_add(8 << 20)
}

/// How many members of a list shape inference follows, such as the pieces of a `split`.
pub const LIST_MEMBERS: usize = 1024;

/// How many elements of a tensor shape inference follows, which covers any list of lengths or paddings.
pub const FOLLOWED_ELEMENTS: usize = 64;

/// How many parts a TorchScript type may have. A few lines of code can make one of any size, which counts as unknown.
pub const TYPE_PARTS: usize = 1000;

/// How many variables one declaration in a file of expressions may name.
pub const DECLARED_TOGETHER: usize = 1000;

/// How many dimensions a model's inputs may have for `fit` to search for the largest length of each.
pub const SEARCHED_DIMENSIONS: usize = 32;

/// How many keys of a JSON table's records are read.
pub const TABLE_COLUMNS: usize = 256;

/// How many ranks the edges of a picture may pass in all, however few its boxes, before the longest become stubs.
pub const WHOLE_EDGE_RANKS: u64 = 250_000;

/// How large a sparse or broadcast tensor may be when dense, for its values to be read from `stored` bytes.
pub fn dense_bytes(stored: usize) -> u64 {
    (stored as u64).saturating_mul(1024).saturating_add(256 << 20)
}
