//! The tree that an author would draw: modules, repeated blocks, and the operators that need no box.
//!
//! 1. `roles` tells real computation from plumbing, and [`patterns`](crate::patterns) finds the parts that papers name.
//! 2. `scopes` gives every node a scope, and splits scopes into calls that never depend on each other in a cycle.
//! 3. `equality` hashes what each node does.
//! 4. `grouping` builds groups, bottom up: parts, repeats, stages, and blocks of what is left.
//! 5. `assemble` names the groups and adds hidden nodes and weights. The result is the [`Outline`].

mod assemble;
mod checkpoint;
mod description;
mod equality;
mod grouping;
mod names;
mod outline;
mod roles;
mod scopes;

pub use names::is_container;
pub use outline::{Child, Group, GroupId, GroupKind, Outline, Repeat};
pub use roles::{
    Role, Roles,
    stored::{is_learned, is_setting},
};
pub(crate) use roles::{flow::Flow, stored::NUMBER_LIST};
