//! Every limit on input, in one place. `docs/limits.md` states them for users.

/// How deep bodies, types, modules and other nested structures may go.
pub const NESTING: usize = 200;

/// How many operators a model may have, also after its functions are inlined.
pub const OPERATORS: usize = 10_000_000;

/// How many bytes a gzip stream or one compressed member of a zip archive may unpack to.
pub const UNPACKED_BYTES: u64 = 4 << 30;

/// How many bytes a file that is dropped on the viewer may have.
pub const UPLOAD_BYTES: u64 = 4 << 30;

/// How many archives may be wrapped around a model.
pub const CONTAINERS: usize = 4;

/// How many symbols and operations one length's formula may have. A longer one counts as unknown.
pub const FORMULA_SIZE: usize = 256;

/// How many axes a tensor, or operands an `Einsum`, may have for shape inference to look at it.
pub const RANK: usize = 64;

/// How deep the sequences, tuples and optionals that operators build may nest. A deeper type counts as unknown.
pub const INFERRED_NESTING: usize = 8;

/// How many operators shape inference may visit again, for further calls of a function and passes over a loop.
pub const REVISITS: usize = 2_000_000;

/// How many instructions a pickle may have.
pub const PICKLE_INSTRUCTIONS: usize = 50_000_000;

/// How many steps it may take to unfold `bytes` of pickles or TorchScript, whose parts can be used many times over.
pub fn unfolding_steps(bytes: usize) -> usize {
    bytes.saturating_mul(64).saturating_add(2_000_000).min(200_000_000)
}

/// How many members of a list shape inference follows, such as the pieces of a `split`.
pub const LIST_MEMBERS: usize = 1024;
