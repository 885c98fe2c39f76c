//! The tree that an author would draw: modules, repeated blocks, and the operators that need no box.
//!
//! [`Roles`] tells real computation from plumbing. [`Outline`] then groups each graph's visible nodes:
//!
//! 1. `paths` and `placement` give every node a scope, from the file, from names, or from its neighbours.
//! 2. `calls` splits scopes, top down, into separate calls, so that siblings never depend on each other in a cycle.
//! 3. `arrange` builds groups, bottom up, in an order that depends on structure alone. On the way `repeats` folds
//!    equal neighbours, `blocks` bundles loose operators and `classes` recognises what a group is.
//! 4. `assemble` names the groups and adds hidden nodes and weights.

mod arrange;
mod assemble;
mod blocks;
mod calls;
mod checkpoint;
mod classes;
mod fingerprint;
mod flow;
mod idioms;
mod names;
mod neighbours;
mod outline;
mod parts;
mod paths;
mod periods;
mod placement;
mod repeats;
mod roles;
mod siblings;
mod sizes;
mod stored;
mod visibility;

pub use outline::{Child, Group, GroupId, GroupKind, Outline, Repeat};
pub use roles::{Role, Roles};
pub(crate) use stored::NUMBER_LIST;
pub use stored::{is_learned, is_setting};
