//! Typed indices into a model's tables.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

ids! {
    /// One use of an operator.
    NodeId "n",
    /// An input, a weight or a node's result.
    ValueId "v",
    /// The main graph, a body or a function's definition.
    GraphId "g",
    /// A function defined in the model.
    FunctionId "f",
    /// A distinct operator, shared by all nodes that use it.
    OpId "op",
    /// A module of the source program.
    ScopeId "s",
}

impl GraphId {
    /// Every model has this graph.
    pub const MAIN: Self = Self(0);
}
