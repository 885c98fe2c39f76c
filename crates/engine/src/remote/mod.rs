//! What a host needs to give [`Files`](crate::Files) that are slow to ask, such as those on a server.

mod extents;
mod listing;

pub use extents::{Extents, joined};
pub use listing::{CONFIG, find_paths, members_of, stays_inside};
