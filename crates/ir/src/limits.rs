//! Every limit on input, in one place. `docs/limits.md` states them for users.

/// How deep bodies, types, modules and other nested structures may go.
pub const NESTING: usize = 200;

/// How many operators a model may have, also after its functions are inlined.
pub const OPERATORS: usize = 10_000_000;
